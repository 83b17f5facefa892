"""The names of the measures by which two distributions can be compared."""

from harness.errors import InputError

UNIVARIATE = ("ks", "area", "runs")
MEASURE_NAMES = ("kde", "silhouette", "local_silhouette", "nn_rejection", *UNIVARIATE)


def require_measure(name: str) -> str:
    """Return `name`, or raise with the choices."""
    if name not in MEASURE_NAMES:
        raise InputError(f"There is no measure {name!r}. Choose one of: {', '.join(MEASURE_NAMES)}.")
    return name
