"""Methods that another interpreter runs: R, or a Python with other packages."""

from harness.methods.external.declare import python_method, r_method

__all__ = ["python_method", "r_method"]
