import numpy as np

from harness.metrics.copies import CopyDetector
from harness.numerics.matrices import as_csr


def test_copies_count_and_cells_near_one_empty_training_cell_do_not():
    rng = np.random.default_rng(0)
    train = rng.poisson(rng.gamma(0.5, 4, (40, 300)))
    train[0, 2:] = 0
    detector = CopyDetector(as_csr(train))
    assert detector.share(as_csr(rng.poisson(train))) > 0.9
    assert detector.share(as_csr(rng.poisson(rng.gamma(0.5, 4, (40, 300))))) == 0
    assert detector.share(as_csr(rng.poisson(0.01, (40, 300)))) == 1 / 40
