"""How strong a batch effect is: the variance that batches explain, against that of the groups."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from harness.errors import InputError, Undefined
from harness.numerics.features import gene_moments
from harness.numerics.matrices import log_normalize


class ExplainedVariance(NamedTuple):
    """The shares of all variance that batches explain beyond groups, and groups beyond batches."""

    batch: float
    group: float

    @property
    def ratio(self) -> float:
        """Batch over group. Chu et al. call a batch effect strong above 1, and mild otherwise."""
        return self.batch / self.group if self.group else np.inf


def explained_variance(counts: Any, batch: Any, group: Any) -> ExplainedVariance:
    """Fit ``ln(1 + 10⁴ · count / total) ~ batch + group`` to each gene, and pool the partial sums of squares.

    Chance alone gives a factor about (levels − 1) / cells, so the ratio is not 0 without a batch effect.

    Parameters
    ----------
    counts
        Raw counts, cells × genes.
    batch, group
        One label per cell.

    Raises
    ------
    Undefined
        If either factor says nothing beyond the other (it has one level, or is nested in the other),
        or if all cells are alike.
    """
    batches, groups = (_indicators(labels, counts.shape[0]) for labels in (batch, group))
    values = log_normalize(counts)
    means, variances = gene_moments(values)
    if variances.sum() <= 1e-20 * (means**2).sum():
        raise Undefined("All cells are alike, so there is no variance to explain.")

    def share(factor: np.ndarray, other: np.ndarray, name: str) -> float:
        # The indicators of `other` are orthogonal, so removing their means is the whole projection.
        beyond = factor - other @ (other.T @ factor / other.sum(0)[:, None])
        if not beyond.any():
            raise Undefined(
                f"The {name} effect cannot be measured: it has one level, or the other factor fixes it."
            )
        basis = linalg.orth(beyond, rcond=1e-9)
        return float(((values.T @ basis) ** 2).sum() / (variances.sum() * (len(basis) - 1)))

    return ExplainedVariance(share(batches, groups, "batch"), share(groups, batches, "group"))


def variance_ratio(counts: Any, batch: Any, group: Any) -> float:
    """Return the batch-to-group ratio of `explained_variance`: from 0 up, and over 1 for a strong effect."""
    return explained_variance(counts, batch, group).ratio


def _indicators(labels: Any, n_cells: int) -> np.ndarray:
    codes, levels = pd.factorize(np.asarray(labels))
    if len(codes) != n_cells or (codes < 0).any():
        raise InputError(
            f"Each of the {n_cells} cells needs a batch and a group. Leave out those that lack one."
        )
    return np.eye(len(levels))[codes]
