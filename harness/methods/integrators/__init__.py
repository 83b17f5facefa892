"""The built-in corrections and joint procedures, a file each."""
