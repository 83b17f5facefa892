"""Seurat's anchors: mutual neighbours of two batches in a shared space, filtered and scored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from harness.methods.models.mutual_neighbors import mutual_pairs
from harness.numerics.neighbors import nearest_neighbors
from harness.numerics.projections import leading_axes, unit_rows

_FILTER_GENES = 200


def standardize(matrix: np.ndarray, ceiling: float = 10) -> np.ndarray:
    """Return each column's z-scores, cut off above. A constant column becomes zeros."""
    sd = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(0, ddof=1), np.inf)
    return np.minimum((matrix - matrix.mean(0)) / sd, ceiling)


@dataclass(frozen=True)
class Batch:
    """A batch's variable genes: as given, as z-scores, and (for reciprocal PCA) their principal axes."""

    expression: np.ndarray
    scaled: np.ndarray
    axes: np.ndarray | None


@dataclass(frozen=True)
class AnchorSearch:
    """How anchors are found. Each `k` is capped at the cells there are, and `dims` at the rank."""

    reduction: Literal["cca", "rpca"] = "cca"
    dims: int = 30
    k_anchor: int = 5
    k_filter: int = 200
    k_score: int = 30

    def prepare(self, expression: np.ndarray) -> Batch:
        """Do the work on a batch that all its pairings share."""
        scaled = standardize(expression)
        return Batch(
            expression, scaled, leading_axes(scaled, self.dims) if self.reduction == "rpca" else None
        )

    def between(self, first: Batch, second: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the anchors, as pairs of rows in the two batches, and their scores from 0 to 1."""
        split = len(first.scaled)
        scaled = np.vstack([first.scaled, second.scaled])
        if first.axes is None or second.axes is None:
            genes = np.flatnonzero(first.scaled.any(0) & second.scaled.any(0))
            vectors = canonical_vectors(first.scaled[:, genes], second.scaled[:, genes], self.dims)
            spaces = [unit_rows(vectors)] * 2
            own = np.split(spaces[0], [split])
        else:
            projections = scaled @ first.axes, scaled @ second.axes
            spaces = [unit_rows(projection / projection.std(0)) for projection in projections]
            own = [projections[0][:split], projections[1][split:]]
        if not all(space.size for space in spaces):
            return np.zeros((0, 2), int), np.zeros(0)

        # A batch is searched in its own space. Cells of the second are numbered after those of the first.
        k = max(self.k_anchor, self.k_score)
        in_first = np.vstack([_search(own[0], k, own[0]), _search(spaces[0][:split], k, spaces[0][split:])])
        in_second = np.vstack([_search(spaces[1][split:], k, spaces[1][:split]), _search(own[1], k, own[1])])
        pairs = mutual_pairs(in_second[:split, : self.k_anchor], in_first[split:, : self.k_anchor])

        if self.reduction == "cca" and min(split, len(second.scaled)) >= self.k_filter:
            top = genes[_top_genes((scaled.T @ vectors)[genes])]
            queries, points = (unit_rows(batch.expression[:, top]) for batch in (first, second))
            cells, inverse = np.unique(pairs[:, 0], return_inverse=True)
            pairs = pairs[(_search(points, self.k_filter, queries[cells])[inverse] == pairs[:, 1:]).any(1)]
        neighborhoods = np.hstack([in_first[:, : self.k_score], split + in_second[:, : self.k_score]])
        return pairs, _scores(neighborhoods, pairs[:, 0], split + pairs[:, 1])


def canonical_vectors(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Return the diagonal CCA of two batches: singular vectors of the correlations between their cells."""
    if first.shape[1] < 2:
        return np.zeros((len(first) + len(second), 0))
    first, second = (standardize(batch.T, np.inf).T for batch in (first, second))
    # The triangular factor has the same right singular vectors, without a cells × cells product.
    compact = np.linalg.qr(first, mode="r") if len(first) > first.shape[1] else first
    right = leading_axes(compact @ second.T, min(count, len(first) - 1, len(second) - 1))
    return np.vstack([unit_rows((first @ (second.T @ right)).T).T, right])


def _search(points: np.ndarray, k: int, queries: np.ndarray) -> np.ndarray:
    return nearest_neighbors(points, k, queries)[0]


def _top_genes(loadings: np.ndarray) -> np.ndarray:
    """Take genes from both ends of every dimension, as deep as keeps them under the limit."""
    order = np.argsort(loadings, axis=0)
    limit = max(_FILTER_GENES, 2 * loadings.shape[1])
    genes = np.unique(np.abs(loadings).argmax(0))
    for depth in range(1, 51):
        deeper = np.union1d(order[:depth], order[-depth:])
        if len(deeper) >= limit:
            break
        genes = deeper
    return genes


def _scores(neighborhoods: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the neighbours that each anchor's cells share, and map percentiles 1 and 90 to 0 and 1."""
    if not len(first):
        return np.zeros(0)
    n_cells, k = neighborhoods.shape
    member = sparse.csr_matrix((np.ones(n_cells * k), neighborhoods.ravel(), np.arange(n_cells + 1) * k))
    shared = member[first].multiply(member[second]).getnnz(1)
    low, high = np.quantile(shared, [0.01, 0.9])
    return ((shared - low) / (high - low)).clip(0, 1) if high > low else np.ones(len(shared))
