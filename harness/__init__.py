"""Test single-cell RNA-seq methods the way pytest tests code."""

from importlib import import_module
from typing import Any

# Resolved on first use: pytest imports this package in every run, benchmark or not.
_HOMES = {
    "NotApplicable": "harness.errors",
    "Scores": "harness.metrics.scores",
    "integrate": "harness.methods.api",
    "integrator": "harness.methods.declare",
    "normalizer": "harness.methods.declare",
    "phase": "harness.methods.phases",
    "read_counts": "harness.data.readers",
    "score_simulation": "harness.scoring.simulation",
    "simulate": "harness.methods.api",
    "simulator": "harness.methods.declare",
    "variant": "harness.methods.declare",
}
__all__ = [*_HOMES, "metrics"]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("harness.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
