"""The method contract, the registry and the built-in methods."""
