"""The two conditions that some simulators cannot do without."""

from collections.abc import Mapping

import numpy as np
from anndata import AnnData
from scipy import sparse

from harness.errors import NotApplicable
from harness.methods.contract import LABEL
from harness.numerics.matrices import as_csr, library_sizes

Conditions = tuple[sparse.csr_matrix, sparse.csr_matrix]


def occupied_cells(train: AnnData, at_least: int, label: str | None = None) -> sparse.csr_matrix:
    """Return the cells that hold any count, of one type if it is named; decline if they are too few."""
    counts = as_csr(train.X, np.float64)
    chosen = library_sizes(counts) > 0
    if label is not None:
        chosen &= np.asarray(train.obs[LABEL] == label)
    if chosen.sum() < at_least:
        owner = "the training data" if label is None else repr(label)
        raise NotApplicable(
            f"The model needs {at_least} or more cells with counts; {owner} has {chosen.sum()}."
        )
    return counts if chosen.all() else counts[chosen]


def random_halves(train: AnnData, at_least: int, rng: np.random.Generator) -> Conditions:
    """Split one cell type into two conditions, each of `at_least` cells or more."""
    counts = occupied_cells(train, 2 * at_least)
    first, second = np.array_split(rng.permutation(counts.shape[0]), 2)
    return counts[first], counts[second]


def two_types(train: AnnData, cells_per_label: Mapping[str, int], at_least: int) -> Conditions:
    """Return two cell types as conditions, in the order of `cells_per_label`."""
    if len(cells_per_label) != 2:
        raise NotApplicable(
            f"The model has exactly two conditions, so it cannot make {len(cells_per_label)}."
        )
    first, second = (occupied_cells(train, at_least, label) for label in cells_per_label)
    return first, second


def halve(n_cells: int) -> tuple[int, int]:
    """Return the sizes of two conditions that are as equal as they can be."""
    return n_cells - n_cells // 2, n_cells // 2
