"""Does a normalisation and batch correction mix the batches and keep the biology?"""

import pytest

from harness.methods.invoke import normalize
from harness.suites.denoising import correct


@pytest.mark.denoising("denoising")
def test_denoising(case, procedure):
    """Normalise, correct without the labels, and score the result beside the unadjusted data."""
    draw = case.load()
    normalized = procedure.normalizer and case.run(normalize, procedure.normalizer, draw.counts, shared=True)
    corrected = case.run(correct, procedure.integrator, draw.counts, normalized)
    case.record(draw.score(corrected))
    regressions = case.regressions()
    assert not regressions, "\n".join(regressions)
