"""Finds simulated cells that are training cells again, exactly or under light noise."""

import numpy as np
from scipy import sparse

from harness.numerics.features import gene_moments, largest
from harness.numerics.matrices import log_normalize
from harness.numerics.neighbors import nearest_neighbors

_GENES = 500
_CELLS = 100
# In hundreds of dimensions, a new cell is almost as far from its nearest cell as from the next.
_NEARER_BY = 0.7


class CopyDetector:
    """The training cells of one type, on their most variable genes."""

    def __init__(self, train: sparse.csr_matrix) -> None:
        expression = log_normalize(train)
        self._genes = largest(gene_moments(expression)[1], _GENES)
        self._train = np.unique(expression[:, self._genes].toarray(), axis=0)

    def share(self, counts: sparse.csr_matrix) -> float:
        """Return the training cells that 100 of these cells copy, as a share of how many they could.

        Each counts once, or a nearly empty training cell would pass for the original of any sparse cell.
        """
        if len(self._train) < 2:
            return 0.0
        cells = counts[np.random.default_rng(0).permutation(counts.shape[0])[:_CELLS]]
        nearest, distances = nearest_neighbors(self._train, 2, log_normalize(cells)[:, self._genes].toarray())
        originals = np.unique(nearest[distances[:, 0] < _NEARER_BY * distances[:, 1], 0])
        return len(originals) / min(len(nearest), len(self._train))
