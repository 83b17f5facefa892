"""Which batches and cell types of a dataset play the parts in Chu et al.'s designs."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from harness.numerics.features import gene_moments
from harness.numerics.matrices import log_normalize

# With fewer cells in a batch, a type could not supply the 9:1 design.
PLENTY = 45

_PANCREAS = (r"^alpha([ _]cells?)?$", r"^beta([ _]cells?)?$", r"^duct(al)?([ _]cells?)?$")
_T_AND_NK = r"(?<![a-z])(t|nk|nkt|tregs?|tcells?)(?![a-z0-9])|natural.killer"
_MONOCYTES = r"(?<![a-z])mono(cytes?)?(?![a-z])"


@dataclass(frozen=True)
class Cast:
    """The parts of a design. A dataset too poor to fill them all leaves a tuple short.

    Attributes
    ----------
    batches
        The first and the second batch.
    types
        Two similar types, then a distinct one: alpha, beta and ductal cells in the paper.
    lineages
        Two groups of types, each with its leading type first: T and NK cells, and monocytes.
    """

    batches: tuple[str, ...]
    types: tuple[str, ...] = ()
    lineages: tuple[tuple[str, ...], ...] = ()


def census(data: AnnData) -> pd.DataFrame:
    """Return the number of labelled cells, batches × types."""
    return pd.crosstab(data.obs["batch"].to_numpy(object), data.obs["cell_type"].to_numpy(object))


def choose_cast(data: AnnData) -> Cast:
    """Give the parts to the paper's own types where the labels name them, and otherwise by abundance."""
    cells = census(data)
    if len(cells) < 2:
        return Cast(tuple(cells.index))
    cells = _best_matched_batches(cells)
    # Most plentiful first, by the batch that has fewer and then by both together.
    ranked = list(cells.columns[np.lexsort((-cells.sum(), -cells.min()))])
    shared = [name for name in ranked if cells[name].min() > 0]
    if len(shared) < 2:
        return Cast(tuple(cells.index))

    alpha, beta, ductal = (_matching(pattern, ranked)[:1] for pattern in _PANCREAS)
    pair = alpha + beta
    if len(set(pair) & set(shared)) < 2:
        candidates = shared[:2] + [name for name in shared[2:3] if cells[name].min() >= PLENTY]
        pair, ductal = _most_similar(data, cells.index, candidates), ()
    # Most designs want the third type in one batch only, so a few stray cells in both do not qualify it.
    others = cells.drop(columns=list(pair)).max().sort_values(ascending=False, kind="stable").index
    plentiful = [name for name in shared if name not in pair and cells[name].min() >= PLENTY]
    third = (*ductal, *plentiful, *others)[:1]
    batches = cells.sort_values(list(third), kind="stable").index

    lineages = (_lineage(_T_AND_NK, r"cd4(?!\d)", ranked), _lineage(_MONOCYTES, "cd14", ranked))
    if not all(lineages) or set(lineages[0]) & set(lineages[1]):
        lineages = ((shared[0],), (shared[1],))
    return Cast(tuple(batches), pair + third, lineages)


def _best_matched_batches(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep the two batches with the most cells of the same types, among those that share two types."""
    rows = cells.to_numpy()

    def match(pair: tuple[int, int]) -> tuple[bool, int]:
        common = np.minimum(rows[pair[0]], rows[pair[1]])
        return bool(np.count_nonzero(common) > 1), common.sum()

    best = cells.iloc[list(max(itertools.combinations(range(len(rows)), 2), key=match))]
    return best.loc[:, best.any()]


def _most_similar(data: AnnData, batches: Iterable[str], types: list[str]) -> tuple[str, ...]:
    """Return the two types whose mean log expression is closest, compared within each batch."""

    def profile(batch: str, name: str) -> np.ndarray:
        chosen = (data.obs["batch"] == batch) & (data.obs["cell_type"] == name)
        return gene_moments(log_normalize(data.X[chosen.to_numpy()]))[0]

    profiles = {name: np.concatenate([profile(batch, name) for batch in batches]) for name in types}
    return min(
        itertools.combinations(types, 2),
        key=lambda pair: np.sum((profiles[pair[0]] - profiles[pair[1]]) ** 2),
    )


def _lineage(members: str, leader: str, ranked: list[str]) -> tuple[str, ...]:
    found = _matching(members, ranked)
    return tuple(dict.fromkeys(_matching(leader, found)[:1] + found))


def _matching(pattern: str, labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(label for label in labels if re.search(pattern, label, re.IGNORECASE))
