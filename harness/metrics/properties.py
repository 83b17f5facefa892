"""SimBench's 13 properties of a count matrix."""

import numpy as np
from numba import njit
from scipy import sparse

from harness.metrics.declared import PROPERTIES
from harness.metrics.tmm import tmm_factors
from harness.numerics.features import gene_moments, largest
from harness.numerics.matrices import library_sizes, log_normalize

_CORRELATED_GENES = 500
_CORRELATED_CELLS = 500


def measure_properties(counts: sparse.csr_matrix) -> dict[str, np.ndarray]:
    """Return the values of every property of canonical CSR counts, with no gene or cell filtered out."""
    n_cells, n_genes = counts.shape
    totals = library_sizes(counts)
    factors = tmm_factors(counts)
    log_cpm = log_normalize(counts, 1e6)
    log_cpm.data /= np.log(2)
    mean, variance = gene_moments(log_cpm)
    variable = log_cpm[:, largest(variance, _CORRELATED_GENES)].toarray()
    cells = np.sort(np.random.default_rng(0).permutation(n_cells)[:_CORRELATED_CELLS])
    spread = variance.std(ddof=1) if n_genes > 1 else 0.0
    values = {
        "library_size": totals,
        "tmm": factors,
        "effective_library_size": totals * factors,
        "gene_mean": mean,
        "gene_variance": variance,
        "scaled_variance": (variance - variance.mean()) / (spread or 1.0),
        "cell_zero_fraction": 1 - np.diff(counts.indptr) / n_genes,
        "gene_zero_fraction": 1 - np.bincount(counts.indices, minlength=n_genes) / n_cells,
        "cell_correlation": spearman_pairs(variable[cells]),
        "gene_correlation": spearman_pairs(np.ascontiguousarray(variable.T)),
    }
    joint = {p.name: np.column_stack([values[axis] for axis in p.axes]) for p in PROPERTIES if p.axes}
    return values | joint


def spearman_pairs(rows: np.ndarray) -> np.ndarray:
    """Return Spearman's correlation of each pair of rows that are not constant: 01, 02, 12, 03, ..."""
    ranks = _centred_ranks(rows, np.argsort(rows, axis=1))
    # Products of half-integers are exact, so the result is the same on any BLAS and any number of threads.
    return _correlations(ranks @ ranks.T)


@njit(cache=True, nogil=True)
def _centred_ranks(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    ranks = np.empty(rows.shape)
    length = rows.shape[1]
    for row in range(len(rows)):
        first = 0
        for end in range(1, length + 1):
            if end == length or rows[row, order[row, end]] != rows[row, order[row, first]]:
                for tied in range(first, end):
                    ranks[row, order[row, tied]] = (first + end - length) / 2
                first = end
    return ranks


@njit(cache=True, nogil=True, error_model="numpy")
def _correlations(products: np.ndarray) -> np.ndarray:
    pairs = np.empty(len(products) * (len(products) - 1) // 2)
    size = 0
    for second in range(len(products)):
        for first in range(second):
            norms = products[first, first] * products[second, second]
            if norms > 0:
                pairs[size] = products[second, first] / np.sqrt(norms)
                size += 1
    return pairs[:size]
