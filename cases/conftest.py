"""Wakes the plugin for any run that collects these cases."""

from harness.plugin import activate


def pytest_configure(config):
    """Make this run a benchmark."""
    activate(config)
