"""Curves through points: local regression, running means and cubic splines."""

from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyvander

_SUBDIVISIONS = 16


def local_regression(
    x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = 0.75, degree: int = 2
) -> np.ndarray:
    """Evaluate a loess curve: at each of `at`, a polynomial through the nearest `span` of the points.

    `y` holds a value, or a row of values, for each of `x`. Weights are tricube.
    """
    offsets = x - at[:, None]
    distances = np.abs(offsets)
    farthest = int(np.clip(span * len(x), 1, len(x))) - 1
    # A little slack, so that the weights are not all zero where the nearest points are tied.
    radii = np.partition(distances, farthest, axis=1)[:, [farthest]] * (1 + 1e-6) + 1e-12
    weights = (1 - np.minimum(distances / radii, 1) ** 3) ** 3
    weights /= weights.sum(1, keepdims=True)
    if degree == 0:
        return weights @ y
    # Centred on each window, so that tied points give their mean where no slope can be had.
    centres = (weights * offsets).sum(1, keepdims=True)
    design = polyvander((offsets - centres) / radii, degree)
    weighted = design.transpose(0, 2, 1) * weights[:, None]
    target = polyvander(-centres / radii, degree)
    return (target @ np.linalg.pinv(weighted @ design, rcond=1e-12) @ weighted)[:, 0] @ y


def anchor_points(x: np.ndarray, count: int) -> np.ndarray:
    """Return where to evaluate a curve for interpolating it: evenly spread, and also where `x` is dense."""
    levels = np.linspace(0, 1, count // 2)
    return np.union1d(np.quantile(x, levels), x.min() + np.ptp(x) * levels)


def running_mean(rows: np.ndarray, width: int) -> np.ndarray:
    """Average each row with its neighbours, in a window that is cut short at both ends."""
    sums = np.vstack([np.zeros(rows.shape[1]), rows.cumsum(0)])
    ends = np.arange(len(rows)) + width // 2 + 1
    starts, ends = (ends - max(width, 1)).clip(0), ends.clip(max=len(rows))
    return (sums[ends] - sums[starts]) / (ends - starts)[:, None]


def natural_spline_basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a column per distinct knot, spanning the cubic splines that are linear beyond the outer two."""
    knots = np.unique(knots)
    if len(knots) == 1:
        return np.ones((len(x), 1))
    x, knots = (x - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    ramps = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, ramps[:, :-1] - ramps[:, -1:]])


def regression_spline(x: np.ndarray, y: np.ndarray, knots: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Evaluate the least-squares natural cubic spline of `y`, or of each of its columns."""
    return natural_spline_basis(at, knots) @ np.linalg.lstsq(natural_spline_basis(x, knots), y)[0]


def spline_maximum(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return where the cubic spline through each row of `values`, given on an even `grid`, is highest."""
    fine, step = np.linspace(grid[0], grid[-1], (len(grid) - 1) * _SUBDIVISIONS + 1, retstep=True)
    curves = (values - values.max(1, keepdims=True)) @ _subdivision(len(grid)).T
    # Far from its peak a likelihood can be steep enough to make a spline overshoot.
    curves[np.abs(fine - grid[values.argmax(1), None]) > grid[1] - grid[0] + step * 1.5] = -np.inf
    best = curves.argmax(1)
    inner = best.clip(1, len(fine) - 2)
    left, middle, right = (curves[np.arange(len(curves)), inner + side] for side in (-1, 0, 1))
    bend = 2 * middle - left - right
    is_peak = (best == inner) & np.isfinite(bend) & (bend > 0)
    return fine[best] + step * np.divide(right - left, 2 * bend, out=np.zeros(len(best)), where=is_peak)


@cache
def _subdivision(n_points: int) -> np.ndarray:
    """Return the matrix that takes values on an even grid to their spline on the subdivided grid.

    As in edgeR, each end has the third derivative of the cubic through the four points there.
    """
    fine = np.linspace(0, n_points - 1, (n_points - 1) * _SUBDIVISIONS + 1)
    basis = np.hstack([polyvander(fine, 3), np.maximum(fine[:, None] - np.arange(1, n_points - 1), 0) ** 3])
    ends = np.diff(basis, 3, axis=0)[[0, -1]] * _SUBDIVISIONS**3
    points = np.eye(n_points)
    wanted = np.vstack([points, np.diff(points, 3, axis=0)[[0, -1]]])
    return basis @ np.linalg.solve(np.vstack([basis[::_SUBDIVISIONS], ends]), wanted)


def round_width(width: np.ndarray | float) -> np.ndarray:
    """Round a bin's width to 1, 2 or 5 times a power of ten, leaning upwards as R's `pretty` does."""
    power = 10 ** np.floor(np.log10(width))
    return power * np.array([1, 2, 5, 10])[np.searchsorted([1.4, 2.8, 7], width / power)]
