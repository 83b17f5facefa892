"""Do two simulated cell types differ in as many genes as the real ones do?"""

import pytest

from harness.methods.invoke import simulate_groups


@pytest.mark.simulation("signals")
def test_signals(case, simulator):
    """Simulate the two largest types, and compare the shares of genes with each of five signals."""
    dataset = case.load()
    case.rule_out(dataset.real.why_no_signals)
    simulated = case.run(simulate_groups, simulator, dataset.train, dataset.real.two_largest)
    case.record(dataset.real.score_signals(simulated))
    regressions = case.regressions()
    assert not regressions, "\n".join(regressions)
