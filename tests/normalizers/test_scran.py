import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from harness.methods.normalizers.scran import scran
from harness.numerics.matrices import as_dense, library_sizes, log_normalize


@pytest.mark.reference
@pytest.mark.parametrize(("column", "by_batch"), [("no_clusters", False), ("clusters_batch", True)])
def test_counts_are_divided_by_scrans_factors(shared, column, by_batch):
    data = anndata.read_h5ad(shared / "reference/denoising/counts.h5ad")
    factors = pd.read_csv(shared / "reference/denoising/scran_size_factors.csv")[[column]].to_numpy()
    expected = np.log1p(as_dense(data.X) / factors * 1e4 / library_sizes(data.X).mean())
    found = scran(data, np.random.default_rng(0), by_batch=by_batch)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)


def test_cells_that_differ_only_in_depth_are_scaled_as_by_library_size():
    rng = np.random.default_rng(0)
    counts = sparse.csr_matrix(np.outer(np.arange(60), rng.poisson(2, 80)), dtype=float)
    found = scran(anndata.AnnData(counts), rng)
    np.testing.assert_allclose(found.toarray(), log_normalize(counts).toarray(), atol=1e-5)
