import numpy as np
from anndata import AnnData
from scipy import sparse

from harness.methods.normalizers.ls import ls


def test_depth_is_removed_and_an_empty_cell_stays_empty():
    data = AnnData(sparse.csr_matrix([[1.0, 3, 0], [2e6, 6e6, 0], [0, 0, 0]]))
    expected = np.log1p([[2500, 7500, 0], [2500, 7500, 0], [0, 0, 0]])
    np.testing.assert_allclose(ls(data, np.random.default_rng(0)).toarray(), expected)
