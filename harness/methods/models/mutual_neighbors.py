"""Mutual nearest neighbours, and the correction along them that fastMNN published."""

import numpy as np
from scipy import sparse

from harness.numerics.neighbors import nearest_neighbors
from harness.numerics.projections import unit_rows

_KERNEL_REACH = 3  # In median distances to the k nearest paired cells.


def mutual_pairs(forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """Return the pairs (i, j) for which row i of `forward` holds j, and row j of `backward` holds i."""
    cells, rank = np.nonzero((backward[forward] == np.arange(len(forward))[:, None, None]).any(2))
    return np.column_stack([cells, forward[cells, rank]])


def merge_in_turn(components: np.ndarray, batches: list[np.ndarray], k: int) -> np.ndarray:
    """Move each batch onto those before it, flattening both along the mean direction of the move."""
    reference, directions = components[batches[0]], list[np.ndarray]()
    for rows in batches[1:]:
        query = components[rows]
        for direction in directions:
            query = _flatten(query, direction)
        targets, sources = mutual_pairs(
            nearest_neighbors(query, k, reference)[0], nearest_neighbors(reference, k, query)[0]
        ).T
        paired, inverse, n_partners = np.unique(sources, return_inverse=True, return_counts=True)
        partners = sparse.csr_matrix(
            (1 / n_partners[inverse], (inverse, targets)), (len(paired), len(reference))
        )

        # Otherwise only the facing surfaces of the two batches would meet.
        directions.append(unit_rows((partners @ reference - query[paired]).mean(0, keepdims=True))[0])
        reference, query = _flatten(reference, directions[-1]), _flatten(query, directions[-1])

        moves = partners @ reference - query[paired]
        nearest, distances = nearest_neighbors(query[paired], k, query)
        reach = np.maximum(_KERNEL_REACH * distances[:, (distances.shape[1] - 1) // 2, None], 1e-8)
        tricube = (1 - np.minimum(distances / reach, 1) ** 3) ** 3
        shift = np.einsum("ck,ckd->cd", tricube / tricube.sum(1, keepdims=True), moves[nearest])
        reference = np.vstack([reference, query + shift])
    return reference[np.argsort(np.concatenate(batches))]


def _flatten(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    along = points @ direction
    return points - np.outer(along - along.mean(), direction)
