"""The scores that need only an embedding: mixing of batches, and separation of cell types."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data.choose_columns import as_categories
from harness.data.names import listing
from harness.errors import InputError
from harness.metrics.purity import NEIGHBORS, label_purity, neighbor_tally
from harness.metrics.scores import Scores
from harness.metrics.scunifrac import CLUSTERS, COMPONENTS, MAX_CELLS, scunifrac
from harness.metrics.silhouettes import silhouette
from harness.numerics.parallel import thread_map

MIXING = ("asw_batch", "scunifrac_batch")
POOLED_MIXING = ("asw_batch_pooled", "scunifrac_batch_pooled")
SEPARATION = ("asw_group", "scunifrac_group")
NO_LABELS = "the cells have no type labels"
_ONE_BATCH = "all cells are in one batch"


@dataclass(frozen=True)
class Cells:
    """The cells that are scored: their rows in the data, and their batches and types, numbered by name.

    Without labels, `type_names` is empty and every cell has the type 0.
    """

    rows: np.ndarray
    batches: np.ndarray
    batch_names: list[str]
    types: np.ndarray
    type_names: list[str]
    left_out: dict[str, int]

    @classmethod
    def from_columns(cls, batch: pd.Series, label: pd.Series | None) -> "Cells":
        """Keep the cells that have a batch, and a label if any of those has one."""
        batches = as_categories(batch)
        kept = batches.notna()
        types = as_categories(pd.Series([None] * len(batch)) if label is None else label)
        left_out = {"batch": int((~kept).sum()), "label": 0}
        if types[kept].notna().any():
            left_out["label"] = int(types[kept].isna().sum())
            kept &= types.notna()
        if kept.sum() < 2:
            raise InputError(
                f"Only {kept.sum()} of {len(kept):,} cells can be scored: {left_out['batch']:,} lack a batch "
                f"and {left_out['label']:,} a label. Choose columns that are filled in."
            )
        batches, types = batches[kept].remove_unused_categories(), types[kept].remove_unused_categories()
        for column, values in ((batch, batches), (label, types)):
            if column is not None and len(values.categories) > max(100, len(values) / 2):
                raise InputError(
                    f"Column {column.name!r} has {len(values.categories):,} values in {len(values):,} cells, "
                    "as names or measurements do. Choose a column that groups the cells."
                )
        return cls(
            np.flatnonzero(kept),
            batches.codes.astype(np.int64),
            batches.categories.tolist(),
            types.codes.astype(np.int64).clip(0),
            types.categories.tolist(),
            left_out,
        )

    @property
    def present(self) -> np.ndarray:
        """Whether each type (row) occurs in each batch (column)."""
        table = np.zeros((self.types.max() + 1, len(self.batch_names)), bool)
        table[self.types, self.batches] = True
        return table


def score_embedding(space: np.ndarray, cells: Cells) -> tuple[Scores, np.ndarray | None]:
    """Score the coordinates of `cells`. Also return their neighbour tally, if there are two types or more."""
    scores = Scores()
    scores.details |= {"cells": len(space), "left_out": dict(cells.left_out), "dimensions": space.shape[1]}
    scores.notes += [
        f"Left out {count:,} cells without a {what}." for what, count in cells.left_out.items() if count
    ]
    scores.absorb(mixing(space, cells)).absorb(separation(space, cells))
    tally = None
    if len(cells.type_names) > 1:
        tally = neighbor_tally(space, cells.types, len(cells.type_names))
        scores["label_purity"] = label_purity(tally)
        scores.details["k"] = min(NEIGHBORS, len(space) - 1)
    else:
        scores.missing["label_purity"] = "all cells are of one type" if cells.type_names else NO_LABELS
    if coincide(space):
        # By the formulas alone, a single point would be a perfect mixture.
        scores.update({name: -1.0 if name == "asw_group" else 0.0 for name in scores})
        for values in scores.details.get("mixing_per_type", {}).values():
            values.update(dict.fromkeys(values, 0.0))
        scores.notes.append("All cells coincide in the embedding, so its scores are set to their worst.")
    return scores, tally


def mixing(space: np.ndarray, cells: Cells) -> Scores:
    """Score how batches mix within each type, or over all cells if there are no labels."""
    scores = Scores()
    spread = cells.present.sum(1)
    if not cells.type_names:
        scores.missing |= dict.fromkeys(MIXING, NO_LABELS)
        if len(cells.batch_names) == 1:
            scores.missing |= dict.fromkeys(POOLED_MIXING, _ONE_BATCH)
            return scores
        pooled = _compare(space, cells.batches, {"the data": cells.types == 0}, scores)
        scores.update(zip(POOLED_MIXING, (1 - pooled[0]).tolist(), strict=True))
        scores.notes.append(
            "Without labels, batches are compared over all cells. That rewards merging types, and mixing "
            "batches that differ in composition."
        )
        return scores

    shared = np.flatnonzero(spread > 1)
    names = [cells.type_names[code] for code in shared]
    scores.details |= {"mixing_per_type": {}, "groups_used": []}
    if not names:
        reason = _ONE_BATCH if len(cells.batch_names) == 1 else "no cell type occurs in two batches"
        scores.missing |= dict.fromkeys(MIXING, reason)
        return scores
    sets = {f"type {cells.type_names[code]!r}": cells.types == code for code in shared}
    per_type = 1 - _compare(space, cells.batches, sets, scores)
    used = spread[shared] == len(cells.batch_names)
    if not used.any():
        used[:] = True
        scores.notes.append("No cell type is in every batch, so the batch scores use those in two or more.")
    scores.update(zip(MIXING, per_type[used].mean(0).tolist(), strict=True))
    for name, values, counted in zip(names, per_type.tolist(), used, strict=True):
        scores.details["mixing_per_type"][name] = dict(zip(MIXING, values, strict=True))
        if counted:
            scores.details["groups_used"].append(name)
    if unused := [name for name in cells.type_names if name not in scores.details["groups_used"]]:
        scores.notes.append(f"The batch scores leave out types that some batches lack: {listing(unused)}.")
    return scores


def separation(space: np.ndarray, cells: Cells) -> Scores:
    """Score how types stay apart within each batch."""
    scores = Scores()
    used = np.flatnonzero(cells.present.sum(0) > 1)
    if not len(used):
        reason = "no batch holds two cell types" if cells.type_names else NO_LABELS
        scores.missing |= dict.fromkeys(SEPARATION, reason)
        return scores
    sets = {f"batch {cells.batch_names[code]!r}": cells.batches == code for code in used}
    scores.update(zip(SEPARATION, _compare(space, cells.types, sets, scores).mean(0).tolist(), strict=True))
    scores.details["batches_used"] = [cells.batch_names[code] for code in used]
    return scores


def coincide(space: np.ndarray) -> bool:
    """Whether all cells are at one point."""
    return bool((space == space[0]).all())


def _compare(
    space: np.ndarray, labels: np.ndarray, sets: dict[str, np.ndarray], scores: Scores
) -> np.ndarray:
    """Return each set's mean silhouette and mean scUnifrac of `labels`, and add any cautions to `scores`."""

    def measure(members: np.ndarray) -> tuple[float, float]:
        points, own = space[members], labels[members]
        distances = scunifrac(points, own)
        return silhouette(points, own).mean(), distances[np.triu_indices_from(distances, 1)].mean()

    scores.details["scunifrac"] = {"components": COMPONENTS, "clusters": CLUSTERS, "max_cells": MAX_CELLS}
    for name, members in sets.items():
        if (size := int(members.sum())) < CLUSTERS:
            scores.notes.append(f"With {size} cells in {name}, scUnifrac has a leaf for each cell.")
        elif size > MAX_CELLS:
            scores.notes.append(f"scUnifrac uses about {MAX_CELLS:,} of the {size:,} cells in {name}.")
        if coincide(space[members]) and not coincide(space):
            scores.notes.append(f"The cells in {name} coincide; their silhouette and scUnifrac count as 0.")
    return np.array(thread_map(measure, sets.values()))
