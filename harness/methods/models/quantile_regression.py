"""Exact quantile regression by the simplex method, for responses that share rows of the design."""

import numpy as np
from numba import njit

_GOLDEN = (5**0.5 - 1) / 2
# Counts put many points on one plane, where the simplex method would stall. Each row is moved off it by
# less than this, and results are good to about as much.
_NUDGE = 1e-8


class Observations:
    """Responses, each belonging to one of `n_rows` rows of a design, sorted once for many regressions."""

    def __init__(self, rows: np.ndarray, values: np.ndarray, n_rows: int) -> None:
        levels, codes = np.unique(values, return_inverse=True)
        keys, weights = np.unique(rows.astype(np.int64) * len(levels) + codes, return_counts=True)
        rows, codes = np.divmod(keys, len(levels))
        self._starts = np.searchsorted(rows, np.arange(n_rows + 1))
        self._values, self._weights = levels[codes] + _nudges(n_rows)[rows], weights.astype(np.float64)

    def regress(self, design: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """Return a row of coefficients per quantile. `design` is well scaled, and begins with ones."""
        design = np.ascontiguousarray(design, np.float64)
        return _simplex(design, self._starts, self._values, self._weights, np.asarray(quantiles, np.float64))


def median_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Return the slope of the line of least absolute deviations; zero where `x` is constant."""
    design = np.ones((len(x), 2))
    design[:, 1] = x - x[len(x) // 2]
    fit = _simplex(design, np.arange(len(x) + 1), y + _nudges(len(x)), np.ones(len(x)), np.array([0.5]))
    return round(float(fit[0, 1]), 6)


def _nudges(count: int) -> np.ndarray:
    spread = np.arange(count) ** 2 * _GOLDEN
    return (spread - np.floor(spread)) * _NUDGE


@njit(cache=True, nogil=True)
def _simplex(
    design: np.ndarray, starts: np.ndarray, values: np.ndarray, weights: np.ndarray, quantiles: np.ndarray
) -> np.ndarray:
    """Walk from vertex to vertex, starting each quantile from the last one's solution.

    At a vertex the fit passes through one point in each row of `basis`. Moving the coefficients along
    ``edges[j]`` lifts it off point *j* alone. Points on the fit count as lying above it.
    """
    n_rows, width = design.shape
    result, coefficients = np.zeros((len(quantiles), width)), np.zeros(width)
    basis, edges = np.full(width, -1), np.zeros((width, width))
    for j in range(width):
        edges[j, j] = 1
    coefficients[0] = values.mean() + _NUDGE * _GOLDEN
    fitted, speed = np.full(n_rows, coefficients[0]), np.zeros(n_rows)
    above = starts[:-1].copy()  # each row's lowest point that is not below the fit
    below_sum, total_sum = np.zeros(width), np.zeros(width)
    for row in range(n_rows):
        for point in range(starts[row], starts[row + 1]):
            is_below = values[point] < fitted[row]
            above[row] += is_below
            for j in range(width):
                total_sum[j] += weights[point] * design[row, j]
                below_sum[j] += weights[point] * design[row, j] * is_below
    # A tournament over the rows, won by the one whose next point the moving fit reaches first.
    arrival, winner = np.zeros(n_rows), np.zeros(2 * n_rows, np.int64)

    for index in range(len(quantiles)):
        for _ in range(200 * width):
            leaving, sign, slope = -1, 0.0, -1e-7
            for j in range(width):
                rate = 0.0
                for k in range(width):
                    rate += (below_sum[k] - quantiles[index] * total_sum[k]) * edges[j, k]
                lifting = rate + (weights[above[basis[j]]] if basis[j] >= 0 else 0.0)
                if min(lifting, -rate) < slope:
                    leaving, sign, slope = j, 1.0 if lifting < -rate else -1.0, min(lifting, -rate)
            if leaving < 0:
                break

            row = basis[leaving]
            if row >= 0 and sign > 0:
                for k in range(width):
                    below_sum[k] += weights[above[row]] * design[row, k]
                above[row] += 1
            for row in range(n_rows):
                rate = 0.0
                for k in range(width):
                    rate += design[row, k] * edges[leaving, k]
                speed[row] = sign * rate if abs(rate) > 1e-9 else 0.0
            for j in range(width):
                if j != leaving and basis[j] >= 0:
                    speed[basis[j]] = 0
            for row in range(n_rows):
                point = above[row] - (speed[row] < 0)
                ahead = speed[row] != 0 and starts[row] <= point < starts[row + 1]
                arrival[row] = (values[point] - fitted[row]) / speed[row] if ahead else np.inf
                winner[n_rows + row] = row
            for node in range(n_rows - 1, 0, -1):
                left, right = winner[2 * node], winner[2 * node + 1]
                winner[node] = left if arrival[left] <= arrival[right] else right

            # Cross points until the loss stops falling. The last one reached joins the basis.
            while True:
                row = winner[1]
                if arrival[row] == np.inf:
                    raise ValueError("The design of a quantile regression is singular.")
                way = 1 if speed[row] > 0 else -1
                point = above[row] - (way < 0)
                slope += weights[point] * abs(speed[row])
                if slope < -1e-9 or way < 0:
                    above[row] += way
                    for k in range(width):
                        below_sum[k] += way * weights[point] * design[row, k]
                if slope >= -1e-9:
                    break
                point += way
                ahead = starts[row] <= point < starts[row + 1]
                arrival[row] = (values[point] - fitted[row]) / speed[row] if ahead else np.inf
                node = (n_rows + row) // 2
                while node:
                    left, right = winner[2 * node], winner[2 * node + 1]
                    winner[node] = left if arrival[left] <= arrival[right] else right
                    node //= 2

            for other in range(n_rows):
                fitted[other] += arrival[row] * speed[other]
            for k in range(width):
                coefficients[k] += arrival[row] * sign * edges[leaving, k]
                edges[leaving, k] *= sign / speed[row]
            for j in range(width):
                if j != leaving:
                    rate = 0.0
                    for k in range(width):
                        rate += design[row, k] * edges[j, k]
                    for k in range(width):
                        edges[j, k] -= rate * edges[leaving, k]
            basis[leaving] = row
        for k in range(width):
            result[index, k] = coefficients[k]
    return result
