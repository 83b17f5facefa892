"""The plugin by which ``scharness run`` collects the cases, wherever they are installed.

pytest is pointed at the user's folder, so that it finds their configuration and ``conftest.py``; the
cases then take that folder's place.
"""

from pathlib import Path

import pytest

from harness.plugin import activate


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Collect the cases in place of the user's own tests."""
    if strays := config.args[1:]:
        raise pytest.UsageError(
            f"scharness run takes no path, but was given {' '.join(strays)}. Put --sc-data before each file "
            "of counts and --sc-import before each of methods, or select cases with -k."
        )
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "cases"
    config.args[:] = [str(in_wheel if in_wheel.is_dir() else package.parent / "cases")]
    activate(config)
