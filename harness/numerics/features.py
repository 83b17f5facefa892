"""Variable genes and principal components."""

import numpy as np
from scipy import linalg, sparse

from harness.numerics.matrices import Matrix, as_dense


def gene_moments(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance (divided by n − 1; zero for a single row)."""
    n_cells, n_genes = matrix.shape
    if not sparse.issparse(matrix):
        return matrix.mean(0, np.float64), matrix.var(0, np.float64) * n_cells / max(n_cells - 1, 1)
    columns, values = matrix.indices, matrix.data  # type: ignore[union-attr]
    mean = np.bincount(columns, values, n_genes) / n_cells
    zeros = n_cells - np.bincount(columns, minlength=n_genes)
    squares = np.bincount(columns, (values - mean[columns]) ** 2, n_genes) + zeros * mean**2
    return mean, squares / max(n_cells - 1, 1)


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` largest values, in ascending order; earlier ones win ties."""
    return np.sort(np.argsort(-values, kind="stable")[:count])


def variable_genes(matrix: Matrix, batch: np.ndarray, count: int = 2000) -> np.ndarray:
    """Return the columns of largest mean within-batch variance, in ascending order."""
    batch = np.asarray(batch)
    return largest(sum(gene_moments(matrix[batch == level])[1] for level in np.unique(batch)), count)


def principal_components(matrix: Matrix, count: int = 30) -> np.ndarray:
    """Return the exact scores of centred, unscaled rows on at most `count` components."""
    centred = as_dense(matrix)
    centred = centred - centred.mean(0)
    size = min(centred.shape)
    wide = centred.shape[0] <= centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    variances, vectors = linalg.eigh(gram, subset_by_index=(max(size - count, 0), size - 1))
    scores = vectors * np.sqrt(variances.clip(0)) if wide else centred @ vectors
    return np.ascontiguousarray(scores[:, ::-1])
