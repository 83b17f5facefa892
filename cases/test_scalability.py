"""How do time and memory grow with the number of cells?"""

import pytest

from harness.methods.invoke import simulate_groups, simulate_types


@pytest.mark.simulation("scalability")
def test_scalability(case, simulator):
    """Fit two cell types and simulate as many cells again. Reaching a limit is a result."""
    workload = case.load()
    stage = simulate_groups if simulator.makes_groups and len(workload.cells_per_type) > 1 else simulate_types
    case.run(stage, simulator, workload.train, workload.cells_per_type)
