"""Exact nearest neighbours."""

import numpy as np
from numba import njit

from harness.numerics.parallel import blocks, thread_map

_BLOCK_VALUES = 2**21
# Far above the relative rounding error of |a|² + |b|² − 2a·b, which only screens candidates.
_ROUNDING = 1e-10


def nearest_neighbors(
    points: np.ndarray, k: int, queries: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's `k` nearest points by Euclidean distance.

    Parameters
    ----------
    k
        Capped at the number of candidates; the width of the result says what was used.
    queries
        By default the points themselves. A point is then not its own neighbour, but its duplicates are.

    Returns
    -------
    indices, distances
        A row per query, nearest first. Earlier points win ties.

    Examples
    --------
    >>> nearest_neighbors(np.array([[0.0], [1.0], [3.0]]), 1)[0].ravel().tolist()
    [1, 0, 1]
    """
    among_themselves = queries is None
    points = np.array(points, np.float64, order="C")
    sought = points if queries is None else np.array(queries, np.float64, order="C")
    if not (np.isfinite(points).all() and np.isfinite(sought).all()):
        raise ValueError("Neighbours cannot be found among coordinates that are NaN or infinite.")
    k = max(min(k, len(points) - among_themselves), 0)
    indices = np.zeros((len(sought), k), np.int64)
    squares = np.full((len(sought), k), np.inf)
    if k == 0:
        return indices, squares

    centre = points.mean(0)
    centred = points - centre
    norms = (centred**2).sum(1) * (1 - _ROUNDING)

    def search(rows: slice) -> None:
        block = sought[rows] - centre
        block_norms = (block**2).sum(1) * (1 - _ROUNDING)
        own = rows.start if among_themselves else len(points)
        products = block @ centred.T
        _keep_nearest(sought[rows], points, products, block_norms, norms, own, indices[rows], squares[rows])

    thread_map(search, blocks(len(sought), max(_BLOCK_VALUES // len(points), 32)))
    return indices, np.sqrt(squares)


@njit(cache=True, nogil=True)
def _keep_nearest(
    queries: np.ndarray,
    points: np.ndarray,
    products: np.ndarray,
    query_norms: np.ndarray,
    point_norms: np.ndarray,
    own: int,
    indices: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill each query's sorted list. Query *i* is point ``own + i``, which is skipped."""
    last = indices.shape[1] - 1
    for i in range(len(queries)):
        worst = np.inf
        for j in range(len(points)):
            if query_norms[i] + point_norms[j] - 2 * products[i, j] >= worst or j == own + i:
                continue
            square = 0.0
            for axis in range(points.shape[1]):
                square += (queries[i, axis] - points[j, axis]) ** 2
            if square >= worst:
                continue
            place = last
            while place > 0 and squares[i, place - 1] > square:
                squares[i, place] = squares[i, place - 1]
                indices[i, place] = indices[i, place - 1]
                place -= 1
            squares[i, place] = square
            indices[i, place] = j
            worst = squares[i, last]
