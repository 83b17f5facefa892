"""Readers, the dataset catalogue, splits and scenarios."""
