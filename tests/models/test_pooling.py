import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.methods.models.pooling import pooled_size_factors


@pytest.mark.reference
@pytest.mark.parametrize(
    ("column", "clusters", "min_mean"),
    [
        ("no_clusters", None, None),
        ("no_clusters_min_mean_1", None, 1),
        ("clusters_batch", "batch", None),
        ("clusters_cell_type", "cell_type", None),
    ],
)
def test_factors_equal_scrans(shared, column, clusters, min_mean):
    data = anndata.read_h5ad(shared / "reference/denoising/counts.h5ad")
    expected = pd.read_csv(shared / "reference/denoising/scran_size_factors.csv")[column]
    found = pooled_size_factors(data.X, data.obs.get(clusters), min_mean=min_mean)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("max_cluster_size", [3000, 70])
def test_a_few_dominant_genes_do_not_sway_the_factors(max_cluster_size):
    rng = np.random.default_rng(0)
    truth = rng.lognormal(0, 0.4, 200)
    means = np.outer(truth, rng.gamma(2, 5, 1000))
    means[:, :10] *= rng.uniform(1, 100, (200, 1))
    factors = pooled_size_factors(rng.poisson(means), max_cluster_size=max_cluster_size)
    np.testing.assert_allclose(factors, truth / truth.mean(), rtol=0.1)


def test_fewer_cells_than_a_pool_get_their_library_sizes():
    counts = np.random.default_rng(0).poisson(3, (10, 50))
    np.testing.assert_allclose(pooled_size_factors(counts), counts.sum(1) / counts.sum(1).mean())


@given(st.integers(1, 120), st.integers(1, 40), st.floats(-3, 3), st.integers(1, 4))
def test_exactly_the_cells_with_counts_get_a_positive_factor(n_cells, n_genes, log_depth, n_clusters):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(log_depth, 2, (n_cells, 1)) * rng.gamma(0.3, 1, (n_cells, n_genes)))
    factors = pooled_size_factors(counts, rng.integers(n_clusters, size=n_cells))
    np.testing.assert_array_equal(np.sign(factors), counts.any(1))
    assert factors.sum() == pytest.approx(counts.any(1).sum())
