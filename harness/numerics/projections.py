"""Directions in gene space, for corrections that project one batch onto the axes of another."""

import numpy as np
from scipy import linalg


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)


def leading_axes(matrix: np.ndarray, count: int) -> np.ndarray:
    """Return the first `count` right singular vectors as columns, or fewer where the rank is lower."""
    if not matrix.size:
        return np.zeros((matrix.shape[1], 0))
    size = min(matrix.shape)
    wide = len(matrix) == size
    gram = matrix @ matrix.T if wide else matrix.T @ matrix
    squares, vectors = linalg.eigh(gram, subset_by_index=(max(size - count, 0), size - 1))
    real = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
    return matrix.T @ (vectors[:, real] / np.sqrt(squares[real])) if wide else vectors[:, real]
