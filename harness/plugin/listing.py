"""The plugin by which ``scharness list`` sees the same methods as a run in that folder would."""

import pytest

from harness.methods.loading import import_methods
from harness.plugin.options import read_options
from harness.report.inventory import inventory


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int:
    """Print the inventory in place of running anything."""
    for file_or_module in read_options(config)["imports"]:
        import_methods(file_or_module)
    print("\n".join(inventory()))
    return 0
