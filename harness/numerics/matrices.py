"""Cells × genes matrices, dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse

Matrix = np.ndarray | sparse.csr_matrix


def as_csr(matrix: Any, dtype: type = np.float32) -> sparse.csr_matrix:
    """Return CSR with sorted indices and no stored zeros. The input is never changed, but may be shared."""
    is_csr = isinstance(matrix, sparse.csr_matrix) and matrix.dtype == dtype
    result = matrix if is_csr else sparse.csr_matrix(matrix, dtype=dtype)
    if not (result.has_canonical_format and result.data.all()):
        result = result.copy()
        result.sum_duplicates()
        result.eliminate_zeros()
    return result


def as_dense(matrix: Any, dtype: type = np.float64) -> np.ndarray:
    """Return a NumPy array, without a copy where the input already is one of that type."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=dtype)


def stored_values(matrix: Any) -> np.ndarray:
    """Return all values of a dense matrix, or the stored ones of a sparse matrix."""
    return matrix.data if sparse.issparse(matrix) else np.asarray(matrix)


def library_sizes(counts: Any) -> np.ndarray:
    """Return each cell's total, summed in double precision."""
    return np.asarray(counts @ np.ones(counts.shape[1])).ravel()


def scale_cells(counts: Any, divisors: np.ndarray) -> sparse.csr_matrix:
    """Divide each cell by its own number, in double precision. An empty cell stays empty."""
    counts = as_csr(counts, np.result_type(counts.dtype, np.float32).type)
    values = np.repeat(np.asarray(divisors, np.float64), np.diff(counts.indptr))
    np.divide(counts.data, values, out=values)
    return sparse.csr_matrix((values, counts.indices.copy(), counts.indptr.copy()), shape=counts.shape)


def log_normalize(counts: Any, total: float = 1e4) -> sparse.csr_matrix:
    """Return ln(1 + total · count / library size)."""
    # Dividing first keeps equal proportions exactly tied, which ranks and the K-S test depend on.
    scaled = scale_cells(counts, library_sizes(counts))
    scaled.data *= total
    np.log1p(scaled.data, out=scaled.data)
    return scaled
