"""Records, aggregation, ranking and baselines."""
