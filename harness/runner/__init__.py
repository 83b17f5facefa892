"""A child process per case: limits, timing, memory and the cache of shared stages."""
