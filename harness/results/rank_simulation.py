"""SimBench's aggregation: median over datasets, rank per criterion, mean rank per aspect."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.metrics.declared import PROPERTIES, SIGNALS
from harness.results.record import Record
from harness.results.table import (
    Standings,
    mean_of_present,
    median_of_present,
    ranks_of,
    resample_blocks,
    tabulate,
)

WEIGHTS = {"properties": 1.0, "signals": 1.0, "scalability": 1.0}

# Costs are negated, so that higher is better. No real one reaches that of a failure.
_WORST_COST = {"seconds": -1e12, "memory": -1e12}


def standings(
    records: list[Record], ranked: list[str], controls: list[str], weights: Mapping[str, float]
) -> Standings:
    """Rank simulators in each aspect that the records cover, and weigh the aspects."""
    shown = ranked + controls
    figures = pd.DataFrame(index=shown)
    aspect_ranks, aspect_scores = {}, {}
    for aspect, metrics in (("properties", PROPERTIES), ("signals", SIGNALS)):
        if chosen := [record for record in records if record.study == aspect]:
            table = tabulate(chosen, shown, {metric.name: metric.worst for metric in metrics})
            medians = median_of_present(resample_blocks(table.means), axis=1)
            figures[table.criteria] = medians[0]
            figures[aspect] = aspect_scores[aspect] = mean_of_present(medians[0], axis=1)
            aspect_ranks[aspect] = mean_of_present(ranks_of(medians[:, : len(ranked)], axis=1), axis=2)
    if chosen := [record for record in records if record.study == "scalability"]:
        # Ranked at each size: a median over sizes would not see a time-out at the largest.
        costs = tabulate(chosen, ranked, _WORST_COST, _negated_costs).means
        by_size = [mean_of_present(ranks_of(size, axis=1), axis=2) for size in costs]
        aspect_ranks["scalability"] = mean_of_present(resample_blocks(by_size), axis=1)

    def weighed(by_aspect: dict[str, np.ndarray]) -> np.ndarray:
        shares = np.array([weights[aspect] for aspect in by_aspect])
        return mean_of_present(np.stack(list(by_aspect.values()), axis=-1), -1, shares)

    figures["score"] = weighed(aspect_scores) if aspect_scores else np.nan
    for aspect, ranks in aspect_ranks.items():
        figures[f"{aspect}_rank"] = pd.Series(ranks[0], ranked)
    return Standings(weighed(aspect_ranks), figures)


def _negated_costs(record: Record) -> dict[str, float]:
    return {"seconds": -record.total_seconds, "memory": -(record.peak_rss_mib or 0.0)}
