"""The built-in simulators, a file each."""
