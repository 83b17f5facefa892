"""Exact average-linkage clustering without a matrix of all distances.

The mean distance between two clusters is never less than the distance between their centres, which
rules out nearly every pair while clusters are small. Once few are left, their mean distances are
tabulated in one pass over the points, and the remaining joins update that table.
"""

import numpy as np
from numba import njit

_TABLE_SIZE = 400


def average_linkage(points: np.ndarray, count: int) -> np.ndarray:
    """Return the cluster of each point, numbered by first member, when `count` clusters are left."""
    points = np.ascontiguousarray(points, np.float64)
    clusters = np.arange(len(points))
    if len(points) > (table_size := max(_TABLE_SIZE, count)):
        clusters = _numbered(_join_small(points, table_size))
    sizes = np.bincount(clusters)
    by_cluster = np.ascontiguousarray(points[np.argsort(clusters, kind="stable")].T)
    pairs, _ = join_closest(_mean_distances(by_cluster, sizes), sizes)
    parents = np.arange(len(sizes))
    kept, absorbed = pairs[: max(len(sizes) - count, 0)].T
    parents[absorbed] = kept
    return _numbered(parents)[clusters]


def _numbered(parents: np.ndarray) -> np.ndarray:
    """Return the rank of each item's root."""
    while not np.array_equal(parents[parents], parents):
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


@njit(cache=True, nogil=True)
def join_closest(distances: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join clusters of the given sizes, closest pair first, until one is left.

    Returns a pair and a height for each join. The joined cluster takes the pair's first number, which is
    the smaller. Among equal distances the earliest pair is taken.
    """
    n = len(sizes)
    distances, sizes = distances.copy(), sizes.copy()
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    # A join brings no two clusters closer than either was, so an old minimum stays a lower bound.
    bounds = np.zeros(n)
    step = 0
    while step < n - 1:
        a = _first_least(bounds, 0)
        b = _first_least(distances[a], a + 1) if a < n - 1 else a
        height = distances[a, b] if b > a else np.inf
        if height > bounds[a]:
            bounds[a] = height
            continue
        pairs[step, 0], pairs[step, 1], heights[step] = a, b, height
        for c in range(n):
            joined = (sizes[a] * distances[a, c] + sizes[b] * distances[b, c]) / (sizes[a] + sizes[b])
            distances[a, c] = distances[c, a] = joined
            distances[c, b] = np.inf
        sizes[a] += sizes[b]
        bounds[b] = np.inf
        step += 1
    return pairs, heights


@njit(cache=True, nogil=True)
def _join_small(points: np.ndarray, count: int) -> np.ndarray:
    """Join the closest clusters until `count` are left; return the cluster that absorbed each point."""
    n = len(points)
    centres, squares = points.T.copy(), np.empty(n)
    parents, sizes = np.arange(n), np.ones(n, np.int64)
    following, last = np.full(n, -1), np.arange(n)  # the members of a cluster form a linked list
    # Each cluster's nearest later one, which holds for as long as that keeps its size.
    nearest, size_then, bounds = np.arange(n), np.full(n, -1), np.zeros(n)
    left = n
    while left > count:
        a = _first_least(bounds, 0)
        b = nearest[a]
        if sizes[b] != size_then[a]:
            nearest[a], bounds[a] = _nearest_later(points, centres, following, squares, a)
            size_then[a] = sizes[nearest[a]]
            continue
        for axis in range(len(centres)):
            centres[axis, a] += (centres[axis, b] - centres[axis, a]) * sizes[b] / (sizes[a] + sizes[b])
            centres[axis, b] = np.inf
        following[last[a]], last[a] = b, last[b]
        sizes[a] += sizes[b]
        parents[b], sizes[b], bounds[b] = a, 0, np.inf
        left -= 1
    return parents


@njit(cache=True, nogil=True)
def _nearest_later(
    points: np.ndarray, centres: np.ndarray, following: np.ndarray, squares: np.ndarray, a: int
) -> tuple[int, float]:
    """Return the cluster after `a` at the least mean distance from it, and that distance."""
    squares = _squares_to_later(centres, a, a + 1, squares)
    guess = _first_least(squares, 0)
    if len(squares) == 0 or squares[guess] == np.inf:
        return a, np.inf
    nearest, least = a + 1 + guess, _mean_distance(points, following, a, a + 1 + guess)
    for j in range(len(squares)):
        if squares[j] < least * least and j != guess:
            distance = _mean_distance(points, following, a, a + 1 + j)
            if distance < least:
                nearest, least = a + 1 + j, distance
    return nearest, least


@njit(cache=True, nogil=True)
def _mean_distance(points: np.ndarray, following: np.ndarray, a: int, b: int) -> float:
    total, count = 0.0, 0
    while a >= 0:
        member = b
        while member >= 0:
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[a, axis] - points[member, axis]) ** 2
            total, count, member = total + np.sqrt(square), count + 1, following[member]
        a = following[a]
    return total / count


@njit(cache=True, nogil=True)
def _mean_distances(axes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Tabulate the mean distances between clusters, from dimensions × points sorted by cluster."""
    table, buffer = np.zeros((len(sizes), len(sizes))), np.empty(axes.shape[1])
    end = 0
    for a in range(len(sizes)):
        end += sizes[a]
        sums = np.zeros(axes.shape[1] - end)
        for i in range(end - sizes[a], end):
            squares = _squares_to_later(axes, i, end, buffer)
            for j in range(len(sums)):
                sums[j] += np.sqrt(squares[j])
        start = 0
        for b in range(a + 1, len(sizes)):
            total = 0.0
            for j in range(start, start + sizes[b]):
                total += sums[j]
            table[a, b] = table[b, a] = total / (sizes[a] * sizes[b])
            start += sizes[b]
    return table


@njit(cache=True, nogil=True)
def _squares_to_later(axes: np.ndarray, i: int, start: int, buffer: np.ndarray) -> np.ndarray:
    """Return, within `buffer`, the squared distances from column `i` to the columns from `start` on."""
    squares = buffer[: axes.shape[1] - start]
    for j in range(len(squares)):
        squares[j] = 0
    for axis in range(len(axes)):
        origin, later = axes[axis, i], axes[axis, start:]
        for j in range(len(squares)):
            squares[j] += (later[j] - origin) ** 2
    return squares


@njit(cache=True, nogil=True)
def _first_least(values: np.ndarray, start: int) -> int:
    """Return the position of the first minimum from `start` on, of values that are not negative."""
    # Such floats sort as their bits do, and a minimum of integers is compiled to vector instructions.
    bits = values[start:].view(np.int64)
    least, place = np.iinfo(np.int64).max, 0
    for block in range(0, len(bits), 256):
        part, lowest = bits[block : block + 256], least
        for j in range(len(part)):
            lowest = min(lowest, part[j])
        if lowest < least:
            least, place = lowest, block
    while place < len(bits) and bits[place] != least:
        place += 1
    return start + place
