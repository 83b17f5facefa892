"""Lindsey's density estimate: a normal, tilted by a polynomial fitted to the counts of a histogram.

Everything here works on many genes at once, a row each. Rows are padded to the same number of bins.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from harness.methods.models.smoothing import round_width

_MAX_DEGREE = 4
# The limits of R's glm.fit, since the degree is lowered whenever that would warn.
_MAX_ROUNDS, _TOLERANCE = 25, 1e-8
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Histograms:
    """Counts in equal bins from `start`, and the counts that a normal of the same moments would give."""

    start: np.ndarray
    width: np.ndarray
    n_bins: np.ndarray
    counts: np.ndarray
    normal: np.ndarray

    @property
    def inside(self) -> np.ndarray:
        """Which bins are not padding."""
        return np.arange(self.counts.shape[1]) < self.n_bins[:, None]


@dataclass(frozen=True)
class Tilt:
    """A Poisson regression on powers of the bins' positions, which run from −1 to 1 across a histogram."""

    succeeded: np.ndarray
    expected: np.ndarray
    coefficients: np.ndarray
    information: np.ndarray


def histograms(values: np.ndarray, used: np.ndarray) -> Histograms:
    """Bin the `used` values of each row as R does: Sturges's rule, round edges, bins closed above."""
    n = used.sum(1)
    row, kept = np.repeat(np.arange(len(n)), n), values[used]
    firsts = n.cumsum() - n
    lowest, highest = np.minimum.reduceat(kept, firsts), np.maximum.reduceat(kept, firsts)
    width = round_width(np.where(highest > lowest, highest - lowest, 1) / np.ceil(np.log2(n) + 1))
    start = np.floor(lowest / width + 1e-7) * width
    n_bins = np.ceil((highest - start) / width - 1e-7).astype(int).clip(1)
    padded = n_bins.max(initial=1)
    bins = (np.ceil((kept - start[row]) / width[row] - 1e-7).astype(int) - 1).clip(0)
    counts = np.bincount(row * padded + bins, minlength=len(n) * padded).reshape(-1, padded)

    mean = np.add.reduceat(kept, firsts) / n
    sd = np.sqrt(np.add.reduceat((kept - mean[row]) ** 2, firsts) / (n - 1).clip(1)).clip(_EPSILON)
    edges = start[:, None] + width[:, None] * np.arange(padded + 1)
    shares = np.diff(special.ndtr((edges - mean[:, None]) / sd[:, None]))
    return Histograms(start, width, n_bins, counts, n[:, None] * np.where(shares > 0, shares, _EPSILON))


def bin_probabilities(binned: Histograms) -> np.ndarray:
    """Return each row's density from the highest degree that can be fitted, or else the normal's."""
    expected = binned.normal * binned.inside
    pending = np.arange(len(expected))
    for degree in range(_MAX_DEGREE, 0, -1):
        tilt = fit_tilt(binned, pending, degree)
        expected[pending[tilt.succeeded]] = tilt.expected[tilt.succeeded]
        pending = pending[~tilt.succeeded]
    return expected / expected.sum(1, keepdims=True)


def difference_statistic(first: Histograms, second: Histograms) -> np.ndarray:
    """Return the sum of squared z-scores for the differences between two groups' tilts.

    The tilts are quadratic, or linear where that fails. It is zero where a group has under three bins.
    """
    statistic = np.zeros(len(first.start))
    pending = np.flatnonzero((first.n_bins > 2) & (second.n_bins > 2))
    for degree in (2, 1):
        tilts = [fit_tilt(binned, pending, degree) for binned in (first, second)]
        both = tilts[0].succeeded & tilts[1].succeeded
        (a, variance_a), (b, variance_b) = (
            _on_original_scale(binned, pending[both], tilt.coefficients[both], tilt.information[both])
            for binned, tilt in zip((first, second), tilts, strict=True)
        )
        statistic[pending[both]] = ((a - b) ** 2 / (variance_a + variance_b)).sum(1)
        pending = pending[~both]
    return statistic


def fit_tilt(binned: Histograms, rows: np.ndarray, degree: int) -> Tilt:
    """Fit `rows`. One fails if it has too few bins, does not converge, or expects nothing in some bin."""
    inside, counts, n_bins = binned.inside[rows], binned.counts[rows], binned.n_bins[rows]
    position = (2 * np.arange(counts.shape[1]) + 1) / n_bins[:, None] - 1
    design = np.polynomial.polynomial.polyvander(position * inside, degree)
    offset = np.log(binned.normal[rows])
    expected = (counts + 0.1) * inside
    predictor = np.log(counts + 0.1) - offset
    coefficients = np.zeros((len(rows), degree + 1))
    information = np.zeros((len(rows), degree + 1, degree + 1))
    deviance = np.full(len(rows), np.inf)
    converged = np.zeros(len(rows), dtype=bool)
    live = np.flatnonzero(n_bins > degree)
    for _ in range(_MAX_ROUNDS):
        x, weights = design[live], expected[live]
        gram = x.swapaxes(1, 2) @ (x * weights[..., None])
        # Empty bins can make it singular to rounding.
        information[live] = gram = gram + _EPSILON * 4 * gram[:, :1, :1] * np.eye(degree + 1)
        unexplained = predictor[live] - (x @ coefficients[live, :, None])[..., 0]
        score = x.swapaxes(1, 2) @ (weights * unexplained + counts[live] - weights)[..., None]
        coefficients[live] += np.linalg.solve(gram, score)[..., 0]
        predictor[live] = (x @ coefficients[live, :, None])[..., 0]
        expected[live] = np.exp((predictor[live] + offset[live]).clip(np.log(_EPSILON), 100)) * inside[live]
        previous, deviance[live] = deviance[live], 2 * special.kl_div(counts[live], expected[live]).sum(1)
        converged[live] = np.abs(deviance[live] - previous) < _TOLERANCE * (deviance[live] + 0.1)
        if not len(live := live[~converged[live]]):
            break
    vanishes = ((expected < 10 * _EPSILON) & inside).any(1)
    return Tilt(converged & ~vanishes, expected, coefficients, information)


def _on_original_scale(
    binned: Histograms, rows: np.ndarray, coefficients: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of powers of the values themselves, and their variances."""
    half = (binned.width * binned.n_bins / 2)[rows, None, None]
    centre = binned.start[rows, None, None] + half
    new, old = np.indices(information.shape[1:])
    change = special.binom(old, new) * (-centre) ** (old - new).clip(0) / half**old
    covariance = change @ np.linalg.solve(information, change.swapaxes(1, 2))
    return (change @ coefficients[..., None])[..., 0], np.diagonal(covariance, axis1=1, axis2=2)
