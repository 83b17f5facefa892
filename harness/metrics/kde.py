"""The kernel density test of two samples (Duong, Goud and Schauer 2012), in one or two dimensions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.errors import InputError, Undefined
from harness.metrics.gaussian_sums import Grid, dot


@dataclass(frozen=True)
class KdeResult:
    """The outcome of :func:`kde_test`.

    Attributes
    ----------
    statistic
        T, an estimate of the integrated squared difference between the two densities.
    null_mean
        What T averages when both samples have the same distribution.
    z
        T's distance from its null mean, in null standard deviations. It is NaN for two exactly
        symmetric samples, where the estimate of that deviation vanishes.
    similarity
        From 0 (no overlap) to 1 (as alike as two draws of one distribution). Unlike z, it does not
        grow with the size of the samples.
    bandwidths
        The two samples' kernel covariances; h² in one dimension.
    """

    statistic: float
    null_mean: float
    z: float
    similarity: float
    bandwidths: tuple[np.ndarray, np.ndarray]


def kde_test(x: Any, y: Any, bandwidths: tuple[Any, Any] | None = None) -> KdeResult:
    """Compare the distributions of two samples, using every value.

    Parameters
    ----------
    x, y
        Values, or points × 2.
    bandwidths
        The kernel covariance of each sample (h² in one dimension). By default, plug-in estimates.

    Raises
    ------
    Undefined
        If a sample has no density: under two values, constant, on a line, or not finite.

    Examples
    --------
    >>> x = np.random.default_rng(0).gamma(2, size=500)
    >>> kde_test(x, x).similarity, round(kde_test(x, x + 100).similarity, 3)
    (1.0, 0.0)
    """
    first, second = (None, None) if bandwidths is None else bandwidths
    return Density(x, first).compare(Density(y, second))


class Density:
    """All that the test needs of one sample, so that it can be compared with many others."""

    def __init__(self, values: Any, bandwidth: Any = None) -> None:
        self._points = _as_points(values)
        n_axes, self._n = self._points.shape
        self._centre = self._points.mean(axis=1, keepdims=True)
        centred = self._points - self._centre
        covariance = np.array([[dot(a, b) for a in centred] for b in centred]) / (self._n - 1)
        _require_spread(self._centre[:, 0], covariance)
        sphered = _whiten(centred, covariance)

        if bandwidth is None:
            self.bandwidth = covariance * _plug_in_width(sphered) ** 2
        else:
            self.bandwidth = _as_bandwidth(bandwidth, n_axes)
        self._volume = math.sqrt(np.linalg.det(self.bandwidth))
        own = _whiten(centred, self.bandwidth)
        self._grid = Grid(own)
        self._field = self._grid.smooth(own)
        self._self_overlap = dot(self._field, self._field) / self._volume
        self._null_mean = _kernel_peak(n_axes) / (self._n * self._volume)
        self._slope = _squared_slope_at_mean(sphered) / np.linalg.det(covariance)

    def compare(self, other: "Density") -> KdeResult:
        """Test this sample against another."""
        if len(self._points) != len(other._points):
            raise InputError("One sample has one dimension and the other two. Give both the same columns.")
        own = self._self_overlap + other._self_overlap
        statistic = own - self._overlap(other) - other._overlap(self)
        null_mean = self._null_mean + other._null_mean
        variance = 3 * (self._n * self._slope + other._n * other._slope) / (self._n * other._n)
        excess = statistic - null_mean
        return KdeResult(
            statistic=statistic,
            null_mean=null_mean,
            z=excess / math.sqrt(variance) if variance else math.nan,
            similarity=1.0 if excess <= 0 else 1 - excess / max(own - null_mean, excess),
            bandwidths=(self.bandwidth, other.bandwidth),
        )

    def _overlap(self, other: "Density") -> float:
        field = self._grid.smooth(_whiten(other._points - self._centre, self.bandwidth))
        return dot(self._field, field) / self._volume


def _as_points(values: Any) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    points = np.ascontiguousarray(np.atleast_2d(array.T))
    if array.ndim > 2 or len(points) not in (1, 2):
        raise InputError(f"The KDE test takes values or points × 2, not an array of shape {array.shape}.")
    if points.shape[1] < 2:
        raise Undefined("there are fewer than two values")
    if not np.isfinite(points).all():
        raise Undefined("some values are NaN or infinite")
    return points


def _as_bandwidth(bandwidth: Any, n_axes: int) -> np.ndarray:
    matrix = np.atleast_2d(np.asarray(bandwidth, dtype=np.float64))
    if matrix.shape != (n_axes, n_axes) or not np.linalg.eigvalsh(matrix).min() > 0:
        raise InputError(
            f"A bandwidth must be a positive definite {n_axes} × {n_axes} matrix, not {bandwidth}."
        )
    return matrix


def _require_spread(mean: np.ndarray, covariance: np.ndarray) -> None:
    variances = np.diag(covariance)
    if (variances <= (1e-12 * mean) ** 2).any():
        raise Undefined("the values are constant" if len(mean) == 1 else "one of the two values is constant")
    if np.linalg.det(covariance) <= 1e-12 * variances.prod():
        raise Undefined("the points lie on a line")


def _whiten(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.einsum("ij,jn->in", np.linalg.inv(np.linalg.cholesky(covariance)), centred, order="C")


def _kernel_peak(n_axes: int) -> float:
    return (2 * math.pi) ** (-n_axes / 2)


def _plug_in_width(sphered: np.ndarray) -> float:
    """Return the two-stage plug-in kernel width for the integral of a squared density."""
    n_axes, n = sphered.shape
    peak = _kernel_peak(n_axes)
    pilot = (16 * math.sqrt(math.pi) * peak / (3 * n)) ** (1 / 5) if n_axes == 1 else n ** (-1 / 6)
    points = sphered / pilot
    grid = Grid(points)
    # By parts, minus the kernel's mean Laplacian over pairs is the integral of the squared gradient.
    slopes = (grid.smooth(points, slope_along=axis) for axis in range(n_axes))
    roughness = sum(dot(slope, slope) for slope in slopes) / pilot ** (n_axes + 2)
    return (n_axes * peak / (n * roughness)) ** (1 / (n_axes + 2))


def _squared_slope_at_mean(sphered: np.ndarray) -> float:
    n_axes, n = sphered.shape
    variance = (4 / (n * (n_axes + 4))) ** (2 / (n_axes + 6))
    heights = np.exp(np.square(sphered).sum(axis=0) / (-2 * variance))
    squared = sum(dot(axis, heights) ** 2 for axis in sphered)
    if squared < (1e-10 * heights.sum()) ** 2:  # only rounding error is left of a symmetric sample
        return 0.0
    return squared * (_kernel_peak(n_axes) / (n * variance ** (n_axes / 2 + 1))) ** 2
