"""Scores as plain functions on arrays."""

from harness._exports import on_first_use

_HOMES = {
    "kde_test": "harness.metrics.kde",
    "silhouette": "harness.metrics.silhouettes",
    "tmm_factors": "harness.metrics.tmm",
}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
