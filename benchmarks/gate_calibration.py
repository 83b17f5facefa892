"""Measure the gate's false alarms, and how often it catches planted faults.

    python benchmarks/gate_calibration.py [--runs 300] [--datasets ...] [--simulators ...]

A run is what `scharness run -k NAME --sc-baseline FILE` compares: properties and signals, under three
seeds. No two runs or baselines share a seed, and the runs take turns among several baselines of 20 seeds.
The gate's own code gives each verdict; only pytest and the child processes are left out.

`--runs` counts the unchanged runs and `--fault-runs` those with each fault, over all pairs of a dataset and
a simulator.
 A fault counts for a pair only if it moves the output away from the real data: the figure that
it aims at, averaged over the runs, must end further from the real one by half of the distance it moved.
"""

import argparse
import itertools
import math
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

import harness
from harness.gate.baseline import Entry, Key, summarise
from harness.gate.statistics import statistics_of
from harness.gate.verdict import compare
from harness.methods import invoke, registry
from harness.methods.contract import LABEL
from harness.numerics.matrices import as_csr
from harness.results.record import Record
from harness.suites.settings import BASELINE_SEEDS
from harness.suites.simulation import whole
from harness.suites.sources import built_in

SEEDS_PER_RUN = 3
BASELINES = 2
# Of the default simulators, only this one models correlation between genes beyond that from depth.
CORRELATED = "zinbwave_factors"
harness.variant(CORRELATED, of="zinbwave", kind="simulator", n_factors=2)
Fault = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def rescale(counts: np.ndarray, factors: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Multiply the expected counts: thin them where the factor is under 1, and add copies where over."""
    whole_part = np.floor(factors)
    return (counts * whole_part + rng.binomial(counts, factors - whole_part)).astype(int)


def by_type(change: Callable[[np.ndarray, np.random.Generator], np.ndarray]) -> Fault:
    """Apply a change to each cell type's counts."""
    return lambda counts, labels, rng: np.vstack(
        [change(counts[labels == t], rng) for t in pd.unique(labels)]
    )


def expected(counts: np.ndarray) -> np.ndarray:
    """Return each gene's share of each cell's library."""
    return np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)


def deeper(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sequence 20% more reads."""
    return counts + rng.poisson(0.2 * expected(counts))


def double_dispersion(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add as much gamma noise again as the counts show beyond Poisson's."""
    mean = expected(counts)
    dispersion = max(((counts - mean) ** 2 - mean).sum() / (mean**2).sum(), 1e-9)
    shape = (1 + dispersion) / dispersion
    return rescale(counts, rng.gamma(shape, 1 / shape, counts.shape), rng)


def decorrelate(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle each gene among cells of like depth, which keeps its distribution and the library sizes."""
    by_depth = counts[np.argsort(counts.sum(1))]
    return np.vstack(
        [rng.permuted(few, axis=0) for few in np.array_split(by_depth, max(len(counts) // 8, 1))]
    )


def halve_differences(counts: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each type's gene shares half of the way to the geometric mean over types."""
    codes = pd.factorize(labels)[0]
    sums = np.stack([counts[codes == code].sum(0) + 0.5 for code in range(codes.max() + 1)])
    logs = np.log(sums / sums.sum(1, keepdims=True))
    factors = np.exp((logs.mean(0) - logs) / 2)
    factors *= (sums.sum(1) / (sums * factors).sum(1))[:, None]
    gained = np.vstack([expected(counts[codes == code]) for code in range(len(sums))]) * (factors[codes] - 1)
    return rng.binomial(counts, factors[codes].clip(max=1)) + rng.poisson(gained.clip(0))


# Each fault, with the figure that it aims at.
FAULTS: dict[str, tuple[Fault, str]] = {
    "library sizes +20%": (by_type(deeper), "library_size.median"),
    "dispersions doubled": (by_type(double_dispersion), "gene_mean.mean"),
    "10% extra dropout": (
        lambda counts, _, rng: counts * (rng.random(counts.shape) >= 0.1),
        "cell_zero_fraction.mean",
    ),
    "gene correlation destroyed": (by_type(decorrelate), "gene_correlation.sd"),
    "group differences halved": (halve_differences, "bd.share"),
}


class Pair:
    """One simulator on one dataset."""

    def __init__(self, dataset: str, simulator: str) -> None:
        self.data, self.method = whole(built_in(dataset)), registry.find("simulator", simulator)
        self.blank = Record(
            suite="simulation", study="", method=simulator, implementation="user", dataset=dataset,
            scenario="", seed=0, fingerprints={"origin": "", "scoring": ""},
        )  # fmt: skip

    def records(self, seed: int, faults: dict[str, Fault | None]) -> dict[str, list[Record]]:
        """Simulate once, and return the two cases' records under each fault."""
        real, found = self.data.real, {name: [] for name in faults}
        for study, stage, sizes, score in (
            ("properties", invoke.simulate_types, real.cells_per_type, real.score_properties),
            ("signals", invoke.simulate_groups, real.two_largest, real.score_signals),
        ):
            rng = np.random.default_rng(seed)
            clean = stage(self.method, rng, self.data.train, sizes)
            for name, fault in faults.items():
                cells = clean
                if fault:
                    counts = fault(clean.X.toarray().astype(int), clean.obs[LABEL].to_numpy(), rng)
                    cells = AnnData(as_csr(counts), obs=clean.obs)
                scores = score(cells)
                found[name].append(replace(self.blank, scenario=study, scores=scores, details=scores.details))
        return found


def verdict(records: list[Record], baseline: dict[Key, Entry]) -> dict[str, bool]:
    """Return whether a run fails, and whether it reports a move that is not for the worse."""
    cases = [compare(record, baseline[Key.of(record)], len(records)) for record in records]
    return {
        "failed": any(case["worse"] for case in cases),
        "reported": any(case["better"] or case["changed"] for case in cases),
    }


def calibrate(dataset: str, simulator: str, runs: int, fault_runs: int) -> pd.DataFrame:
    """Return a row per run, for the unchanged simulator, each fault, and a repair."""
    pair, seeds = Pair(dataset, simulator), itertools.count()

    def baseline(fault: Fault | None) -> dict[Key, Entry]:
        return summarise(r for _ in range(BASELINE_SEEDS) for r in pair.records(next(seeds), {"": fault})[""])

    baselines = [baseline(None) for _ in range(BASELINES)]
    # The repair: this baseline lacks a third of the reads, which the unchanged simulator restores.
    shallow = baseline(lambda counts, _, rng: rescale(counts, 2 / 3, rng))
    planted = {
        name: f for name, (f, aim) in FAULTS.items() if simulator == CORRELATED or "correlation" not in aim
    }
    rows = []
    for run in range(runs):
        faults = {"unchanged": None} | (planted if run < fault_runs else {})
        by_seed = [pair.records(next(seeds), faults) for _ in range(SEEDS_PER_RUN)]
        records = {name: [record for one in by_seed for record in one[name]] for name in faults}
        for name in faults:
            row = {"change": name, **verdict(records[name], baselines[run % BASELINES])}
            if name in FAULTS:
                for side, chosen in (("before", records["unchanged"]), ("after", records[name])):
                    aimed = [
                        one[FAULTS[name][1]] for one in map(statistics_of, chosen) if FAULTS[name][1] in one
                    ]
                    row[side] = np.mean([figure.value - figure.ideal for figure in aimed])
            rows.append(row)
        rows.append({"change": "lost reads restored", **verdict(records["unchanged"], shallow)})
    return pd.DataFrame(rows).assign(dataset=dataset, simulator=simulator)


def main() -> None:
    """Print the share of failed runs per change, pair by pair and over all."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--datasets", nargs="+", default=["pbmc68k_reduced", "zeisel_cortex", "pbmc_10x_9types"]
    )
    parser.add_argument("--simulators", nargs="+", default=["zinbwave", "sparsim", "splat", CORRELATED])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--fault-runs", type=int, default=96)
    options = parser.parse_args()

    pairs = list(itertools.product(options.datasets, options.simulators))
    counts = [math.ceil(total / len(pairs)) for total in (options.runs, options.fault_runs)]
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor() as pool:
        rows = pd.concat(pool.map(calibrate, *zip(*[(*pair, *counts) for pair in pairs], strict=True)))

    by_pair = rows.groupby(["change", "dataset", "simulator"], sort=False)
    table = by_pair.agg(runs=("failed", "size"), failed=("failed", "sum"), reported=("reported", "sum"))
    before, after = by_pair["before"].mean(), by_pair["after"].mean()
    table["counts"] = ~(after.abs() - before.abs() < (after - before).abs() / 2)
    print(table.sort_index().to_string(), end="\n\n")
    totals = table[table.pop("counts")].groupby("change", sort=False).sum()
    print(totals.assign(share_failed=(totals["failed"] / totals["runs"]).map("{:.1%}".format)).to_string())


if __name__ == "__main__":
    main()
