"""Tests of every gene between two groups of cells."""

import numpy as np
from scipy import sparse, special

from harness.numerics.features import gene_moments
from harness.numerics.moderation import moderated_t
from harness.numerics.parallel import thread_map


class TwoGroups:
    """Two matrices of log expression over the same genes. A test gives NaN where it is undefined."""

    def __init__(self, a: sparse.csr_matrix, b: sparse.csr_matrix) -> None:
        self.a, self.b = a, b
        self.n_a, self.n_b = a.shape[0], b.shape[0]
        (mean_a, self._variance_a), (mean_b, self._variance_b) = thread_map(_moments, (a, b))
        self.difference = mean_a - mean_b
        self._df = self.n_a + self.n_b - 2
        self._pooled = ((self.n_a - 1) * self._variance_a + (self.n_b - 1) * self._variance_b) / self._df

    def moderated_t(self) -> tuple[np.ndarray, np.ndarray]:
        """Return limma's t for the mean of `a` less that of `b`, and its p-value."""
        return moderated_t(self.difference, self._pooled, self.n_a, self.n_b)

    def bartlett(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Bartlett's χ² for equal variances and its p-value, for genes that vary in both groups."""
        df_a, df_b = self.n_a - 1, self.n_b - 1
        varies = (self._variance_a > 0) & (self._variance_b > 0)
        pooled = np.where(varies, self._pooled, np.nan)
        logs = df_a * np.log(self._variance_a / pooled) + df_b * np.log(self._variance_b / pooled)
        statistic = np.maximum(-logs, 0) / (1 + (1 / df_a + 1 / df_b - 1 / self._df) / 3)
        return statistic, _chi_square_tail(statistic)

    def proportions(self, threshold: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return Yates's χ² for equal shares of cells above `threshold`, and its p-value."""
        above_a, above_b = thread_map(
            lambda group: np.bincount(group.indices[group.data > threshold], minlength=group.shape[1]) * 1.0,
            (self.a, self.b),
        )
        n, above = self.n_a + self.n_b, above_a + above_b
        margins = above * (n - above) * self.n_a * self.n_b
        gap = np.maximum(np.abs(above_a * self.n_b - above_b * self.n_a) - n / 2, 0)
        statistic = n * gap**2 / np.where(margins > 0, margins, np.nan)
        return statistic, _chi_square_tail(statistic)

    def bimodality(self) -> np.ndarray:
        """Return the distance between the means, in within-group standard deviations."""
        within = (self.n_a * self._variance_a + self.n_b * self._variance_b) / (self.n_a + self.n_b)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.abs(self.difference) / np.sqrt(within)


def _moments(group: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    mean, variance = gene_moments(group)
    # Rounding leaves a trace of variance in a constant gene.
    return mean, np.where(variance > (1e-12 * mean) ** 2, variance, 0.0)


def _chi_square_tail(statistic: np.ndarray) -> np.ndarray:
    return special.erfc(np.sqrt(statistic / 2))
