from dataclasses import replace

import numpy as np
import pytest

from harness.gate.baseline import Key, summarise
from harness.gate.verdict import compare
from harness.results.record import Record

REAL = 0.5


def record(share):
    return Record(
        suite="simulation",
        study="signals",
        method="m",
        implementation="user",
        dataset="d",
        scenario="signals",
        seed=0,
        scores={"de": 0.0},
        details={"de": {"real": REAL, "simulated": float(share)}},
        fingerprints={"origin": "", "scoring": ""},
    )


def entry(mean, sd, rng):
    return summarise(map(record, rng.normal(mean, sd, 20)))[Key.of(record(0))]


@pytest.mark.parametrize(
    ("share", "kind"), [(0.2, "worse"), (0.8, "worse"), (0.5, "better"), (0.6, "changed"), (0.405, None)]
)
def test_a_move_is_judged_by_its_distance_from_the_real_figure(share, kind):
    verdict = compare(record(share), entry(0.4, 0.004, np.random.default_rng(0)), cases_in_run=6)
    assert [found for found, sentences in verdict.items() if sentences] == [kind] * bool(kind)


def test_the_margin_widens_with_more_comparisons_and_fewer_seeds():
    baseline = replace(entry(0.4, 0.01, np.random.default_rng(0)), figures={"de.share": (0.4, 0.01)})
    moved = record(0.35)
    assert compare(moved, baseline, cases_in_run=1)["worse"]
    assert not compare(moved, baseline, cases_in_run=100)["worse"]
    assert not compare(moved, replace(baseline, seeds=10), cases_in_run=1)["worse"]


def test_normal_noise_is_flagged_at_the_stated_rate(monkeypatch):
    monkeypatch.setattr("harness.gate.verdict.FALSE_ALARM_RATE", 0.1)
    rng = np.random.default_rng(0)
    verdicts = [compare(record(rng.normal(0.4, 0.05)), entry(0.4, 0.05, rng), 1) for _ in range(1000)]
    assert np.mean([any(verdict.values()) for verdict in verdicts]) == pytest.approx(0.1, abs=0.025)
