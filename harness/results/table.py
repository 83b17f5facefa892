"""Records as arrays of methods × criteria, with failures counted as the worst value."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.results.record import Record

RESAMPLES = 1000


@dataclass
class Table:
    """Means over seeds, as measured and in bootstrap resamples of the seeds.

    Attributes
    ----------
    blocks
        The (dataset, scenario) pairs.
    means
        For each block, resamples × methods × criteria, the measured values coming first. A block
        without repeated seeds has only those. NaN marks what is ruled out.
    """

    methods: list[str]
    criteria: list[str]
    blocks: list[tuple[str, str]]
    means: list[np.ndarray]


@dataclass
class Standings:
    """What a suite's rule makes of its records.

    Attributes
    ----------
    mean_ranks
        Resamples × ranked methods, the measured values coming first.
    figures
        Aggregated scores and ranks per aspect, a row for each method and control.
    scenarios
        Where methods are ranked within scenarios, a row for each method in each.
    """

    mean_ranks: np.ndarray
    figures: pd.DataFrame
    scenarios: pd.DataFrame | None = None


def tabulate(
    records: list[Record],
    methods: list[str],
    worst: Mapping[str, float],
    values_of: Callable[[Record], Mapping[str, float]] = lambda record: record.scores,
) -> Table:
    """Arrange the criteria named in `worst`, which also gives the value that a failed case counts as."""
    by_block: dict[tuple[str, str], dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    # What no method that ran has a value for, the real data rules out, also for a method that failed.
    scorable: dict[object, set[str]] = defaultdict(set)
    for record in records:
        by_block[record.dataset, record.scenario][record.method].append(record)
        if record.status == "ok":
            scorable[record.case].update(values_of(record))

    def row(record: Record) -> list[float]:
        if record.status == "ok":
            values = values_of(record)
        else:
            charged = scorable.get(record.case, worst.keys()) - record.missing.keys() if record.failed else ()
            values = {name: worst[name] for name in worst if name in charged}
        return [values.get(name, np.nan) for name in worst]

    means = []
    for index, block in enumerate(sorted(by_block)):
        runs = by_block[block]
        repeated = max(map(len, runs.values())) > 1
        mean = np.full((1 + RESAMPLES * repeated, len(methods), len(worst)), np.nan)
        draws = {n: resample(n, index)[: len(mean)] for n in set(map(len, runs.values()))}
        for column, method in enumerate(methods):
            if method in runs:
                rows = np.array([row(record) for record in runs[method]])
                mean[:, column] = mean_of_present(rows[draws[len(rows)]], axis=1)
        means.append(mean)
    return Table(methods, list(worst), sorted(by_block), means)


def resample(n: int, seed: int) -> np.ndarray:
    """Return ``range(n)``, followed by bootstrap draws from it."""
    return np.vstack([np.arange(n), np.random.default_rng([n, seed]).integers(n, size=(RESAMPLES, n))])


def resample_blocks(blocks: list[np.ndarray]) -> np.ndarray:
    """Return resamples × blocks × ..., drawing the blocks too; the first resample is the measured one."""
    stacked = np.stack(
        [np.broadcast_to(block, (1 + RESAMPLES, *block.shape[1:])) for block in blocks], axis=1
    )
    return stacked[np.arange(1 + RESAMPLES)[:, None], resample(len(blocks), seed=2**31)]


def mean_of_present(values: np.ndarray, axis: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the mean of what is not NaN, or NaN where nothing is."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return (np.where(present, values, 0) * weights).sum(axis) / (present * weights).sum(axis)


def median_of_present(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the median of what is not NaN, or NaN where nothing is."""
    ordered = np.sort(values, axis)
    count = (~np.isnan(values)).sum(axis, keepdims=True)
    middle = [np.take_along_axis(ordered, place.clip(0), axis) for place in ((count - 1) // 2, count // 2)]
    return (middle[0] + middle[1]).squeeze(axis) / 2


def ranks_of(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Rank along an axis, 1 for the largest, with ties averaged and NaN left as it is.

    Where some have no value, the others' ranks are stretched over the whole range, so that a small
    field is no easier to do well in.
    """
    if not values.size:
        return values
    rows = np.moveaxis(values, axis, -1)
    # Rounding keeps the order of a sum from breaking a tie.
    flat = pd.DataFrame(rows.reshape(-1, rows.shape[-1]).round(10)).rank(axis=1, ascending=False).to_numpy()
    entered = (~np.isnan(flat)).sum(axis=1, keepdims=True)
    span = rows.shape[-1] - 1
    stretched = np.where(entered > 1, 1 + (flat - 1) * span / np.maximum(entered - 1, 1), flat + span / 2)
    return np.moveaxis(stretched.reshape(rows.shape), -1, axis)
