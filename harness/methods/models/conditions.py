"""The two conditions that some simulators cannot do without."""

from collections.abc import Mapping

import numpy as np
from anndata import AnnData
from scipy import sparse

from harness.data import split
from harness.errors import NotApplicable
from harness.methods.models.training import nonempty_cells

Conditions = tuple[sparse.csr_matrix, sparse.csr_matrix]


def cells_of(train: AnnData, label: str, at_least: int) -> sparse.csr_matrix:
    """Return the cells of one type that have counts, or decline too few."""
    return nonempty_cells(split.cells_of(train, label), at_least, repr(label))


def random_halves(train: AnnData, at_least: int, rng: np.random.Generator) -> Conditions:
    """Split one cell type into two conditions, each of `at_least` cells or more."""
    counts = nonempty_cells(train.X, 2 * at_least)
    first, second = np.array_split(rng.permutation(counts.shape[0]), 2)
    return counts[first], counts[second]


def two_types(train: AnnData, cells_per_label: Mapping[str, int], at_least: int) -> Conditions:
    """Return two cell types as conditions, in the order of `cells_per_label`."""
    if len(cells_per_label) != 2:
        raise NotApplicable(
            f"The model has exactly two conditions, so it cannot make {len(cells_per_label)}."
        )
    first, second = (cells_of(train, label, at_least) for label in cells_per_label)
    return first, second


def halve(n_cells: int) -> tuple[int, int]:
    """Return the sizes of two conditions that are as equal as they can be."""
    return n_cells - n_cells // 2, n_cells // 2
