"""Do the property scores depend on the number of cells, the protocol, or the measure of similarity?"""

import pytest

from harness.methods.invoke import simulate_types
from harness.scoring.measures import MEASURE_NAMES


@pytest.mark.simulation("cell_number")
def test_cell_number(case, simulator):
    """Score nested samples of one dataset."""
    real, simulated = simulate(case, simulator)
    case.record(real.score_properties(simulated, case.measure))


@pytest.mark.simulation("protocols")
def test_protocols(case, simulator):
    """Score one tissue under each of its protocols."""
    real, simulated = simulate(case, simulator)
    case.record(real.score_properties(simulated, case.measure))


@pytest.mark.simulation("measures")
def test_measures(case, simulator):
    """Score one simulation by the KDE test and by countsimQC's six measures."""
    real, simulated = simulate(case, simulator)
    by_measure = real.score_by_measures(simulated, MEASURE_NAMES)
    scores = by_measure[case.measure]
    scores.details["measures"] = {measure: dict(values) for measure, values in by_measure.items()}
    case.record(scores)


def simulate(case, simulator):
    """Return the test half, and a simulation from the training half."""
    dataset = case.load()
    return dataset.real, case.run(simulate_types, simulator, dataset.train, dataset.real.cells_per_type)
