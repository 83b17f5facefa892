import numpy as np
import pytest
from anndata import AnnData

from harness.methods.simulators.sparsim import Sparsim
from harness.numerics.matrices import library_sizes


def fitted(train):
    model = Sparsim()
    model.fit(train, np.random.default_rng(0))
    return model


@pytest.mark.reference
def test_estimates_equal_the_originals(one_group, original_params):
    model, original = fitted(one_group), original_params("sparsim")
    np.testing.assert_allclose(model.size_factors, original["scran_size_factor"], rtol=1e-5)
    np.testing.assert_allclose(model.intensity, original["intensity"], rtol=1e-5)
    # At two genes edgeR's trend passes through zero, where relative errors have no bound.
    assert np.quantile(np.abs(model.variability / original["variability"] - 1), 0.99) < 0.005
    np.testing.assert_allclose(model.variability, original["variability"], rtol=0.005, atol=0.04)


@pytest.mark.reference
def test_output_resembles_the_originals(one_group, assert_matches_original):
    model = fitted(one_group)
    assert_matches_original("sparsim", lambda seed: model.simulate(103, np.random.default_rng(seed)))


def test_genes_keep_their_places_and_cells_their_depths():
    rng = np.random.default_rng(0)
    means = np.array([0, 50, 0, 5, 200, 20, 0])
    counts = rng.poisson(means, (40, 7))
    simulated = fitted(AnnData(counts.astype(float))).simulate(80, rng)
    np.testing.assert_allclose(simulated.toarray().mean(0), means, rtol=0.2)
    np.testing.assert_array_equal(np.sort(library_sizes(simulated)), np.sort(counts.sum(1)).repeat(2))
