"""Ranks procedures within each scenario, where mixing cannot buy back a wrong merge, and over all."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.metrics.declared import DENOISING, POOLED
from harness.results.record import Record
from harness.results.table import Standings, mean_of_present, ranks_of, resample_blocks, tabulate

WEIGHTS = {"mixing": 1.0, "biology": 1.0}

_METRICS = (*DENOISING, *POOLED)
# The last criterion is minus the number of merged pairs; a failure counts as more than any data has.
_WORST = {metric.name: metric.worst for metric in _METRICS} | {"unmerged": -1e9}


def standings(
    records: list[Record], ranked: list[str], controls: list[str], weights: Mapping[str, float]
) -> Standings:
    """Rank procedures by their mean place over the scenarios. A control gets the place it would have had."""
    shown, field = ranked + controls, list(range(len(ranked)))
    table = tabulate(records, shown, _WORST, _ranked_values)
    by_block = [_places(block[:, field], weights) for block in table.means]

    rows = []
    for (dataset, scenario), block, places in zip(table.blocks, table.means, by_block, strict=True):
        frame = pd.DataFrame(block[0, :, :-1], shown, table.criteria[:-1])
        frame["merges"] = np.where(block[0, :, -1] < -1e4, np.nan, block[0, :, -1] < 0)
        for name, values in places.items():
            frame[name] = pd.Series(values[0], ranked)
        frame["rank_if_entered"] = pd.Series(
            {
                control: _places(block[:1, [*field, column]], weights)["rank"][0, -1]
                for column, control in enumerate(controls, len(ranked))
                if not np.isnan(block[0, column]).all()
            },
            dtype=float,
        )
        rows.append(frame.rename_axis("method").reset_index().assign(dataset=dataset, scenario=scenario))
    scenarios = pd.concat(rows, ignore_index=True)

    by_method = scenarios.drop(columns=["dataset", "scenario", "rank", "merge_rank"]).groupby("method")
    # Where merges were never judged, a count of 0 would pass for a clean sheet.
    judged = list({record.method for record in records if "merged" in record.details})
    figures = by_method.mean().assign(merges=by_method["merges"].sum()[judged]).reindex(shown)
    mean_ranks = mean_of_present(resample_blocks([places["rank"] for places in by_block]), axis=1)
    return Standings(mean_ranks, figures, scenarios)


def _ranked_values(record: Record) -> dict[str, float]:
    # Batches cannot be better mixed than at random, which gives 1; more is an artefact.
    capped = {name: min(value, 1.0) for name, value in record.scores.items()}
    return capped | {"unmerged": -len(record.details.get("merged", ()))}


def _places(values: np.ndarray, weights: Mapping[str, float]) -> dict[str, np.ndarray]:
    """Return the ranks, as resamples × methods, for one scenario's resamples × methods × criteria."""
    present = ~np.isnan(values[0, :, :-1])
    shared = present[present.any(axis=1)].all(axis=0) & present.any(axis=0)
    ranks = ranks_of(values, axis=1)
    by_aspect = {
        aspect: mean_of_present(
            ranks[:, :, :-1][:, :, shared & [m.aspect == aspect for m in _METRICS]], axis=2
        )
        for aspect in WEIGHTS
    }
    shares = np.array([weights[aspect] for aspect in by_aspect])
    merit = mean_of_present(np.stack(list(by_aspect.values()), axis=-1), -1, shares)
    # Merging types also mixes batches, so a procedure that merges gets no credit for its mixing.
    merit = np.where(values[:, :, -1] < 0, by_aspect["biology"], merit)
    # Mixing alone ranks nothing: noise would win.
    merit[np.isnan(by_aspect["biology"])] = np.nan
    # Ranks differ by at least ½, so any merit is outweighed by one merge more.
    place = ranks_of(-(ranks[:, :, -1] * 4 * values.shape[1] + merit))
    return {"rank": place, "merge_rank": ranks[:, :, -1]} | {
        f"{aspect}_rank": rank for aspect, rank in by_aspect.items()
    }
