"""The distance between two samples that keeps growing after their densities stop overlapping."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def wasserstein(x: np.ndarray, y: np.ndarray) -> float:
    """Return the area between the quantile functions of two sorted samples."""
    i = j = reached = 0
    area = 0.0
    while i < len(x):
        end_x, end_y = (i + 1) * len(y), (j + 1) * len(x)
        end = min(end_x, end_y)
        area += (end - reached) * abs(x[i] - y[j])
        reached = end
        i += end_x == end
        j += end_y == end
    return area / (len(x) * len(y))
