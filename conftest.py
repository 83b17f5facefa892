"""Declare your own methods here, and `pytest cases -k name` ranks them. See docs/adding-a-method.md."""
