"""Whether corrected expression keeps the differences between two groups of cells."""

from dataclasses import dataclass

import numpy as np

from harness.errors import Undefined
from harness.numerics.features import gene_moments
from harness.numerics.matrices import Matrix
from harness.numerics.moderation import benjamini_hochberg, moderated_t

FDR = 0.05


@dataclass(frozen=True)
class Contrast:
    """The comparison of two groups, gene by gene.

    Attributes
    ----------
    difference
        The second group's mean less the first's: the log fold change, where values are logarithms.
    q
        The false discovery rate of the moderated t; NaN for a gene that was not tested.
    """

    difference: np.ndarray
    q: np.ndarray

    @property
    def called(self) -> np.ndarray:
        return self.q < FDR


def contrast(first: Matrix, second: Matrix, tested: np.ndarray) -> Contrast:
    """Compare two groups of cells, three or more in all, on the `tested` genes that are not constant."""
    n_a, n_b = first.shape[0], second.shape[0]
    (mean_a, variance_a), (mean_b, variance_b) = gene_moments(first), gene_moments(second)
    difference = mean_b - mean_a
    pooled = ((n_a - 1) * variance_a + (n_b - 1) * variance_b) / (n_a + n_b - 2)
    # The t of a constant gene would be a ratio of rounding errors.
    tested = tested & (np.sqrt(pooled) + np.abs(difference) > 1e-10 * np.abs(mean_a))
    q = np.full(len(difference), np.nan)
    if tested.any():
        q[tested] = benjamini_hochberg(moderated_t(difference[tested], pooled[tested], n_a, n_b)[1])
    return Contrast(difference, q)


def true_positive_rate(called: np.ndarray, truth: np.ndarray) -> float:
    """Return the share of truly differential genes that are called. Undefined if there are none."""
    if not truth.any():
        raise Undefined("no gene is truly differential")
    return float(called[truth].mean())


def true_negative_rate(called: np.ndarray, truth: np.ndarray) -> float:
    """Return the share of the other genes that are not called. Undefined if there are none."""
    if truth.all():
        raise Undefined("every gene is truly differential")
    return float(1 - called[~truth].mean())


def within_batch_difference(
    expression: Matrix, first: np.ndarray, second: np.ndarray, batches: np.ndarray
) -> np.ndarray:
    """Return the group effect of an additive model of group and batch, for two masks of cells.

    Where no batch holds both groups the two effects cannot be parted, and the plain difference is returned.
    """
    weights = np.zeros(len(batches))
    for batch in np.intersect1d(batches[first], batches[second]):
        a, b = first & (batches == batch), second & (batches == batch)
        weights += (b * a.sum() - a * b.sum()) / (a.sum() + b.sum())
    weights = (
        weights / weights[second].sum() if weights.any() else second / second.sum() - first / first.sum()
    )
    return expression.T @ weights


def fold_change_shrinkage(after: np.ndarray, before: np.ndarray) -> float:
    """Return 1 less the slope through the origin of fold changes `after` on those `before`.

    It is 0 where they are kept, 1 where they vanish, and negative where they grow.
    """
    if not before.any():
        raise Undefined("there are no fold changes to shrink")
    return float(1 - after @ before / (before @ before))
