import numpy as np
import pytest
from anndata import AnnData

from harness.methods.simulators.scdesign import Scdesign


def fitted(train, **options):
    model = Scdesign(**options)
    model.fit(train, np.random.default_rng(0))
    return model


@pytest.fixture
def deep_cells():
    rng = np.random.default_rng(0)
    return AnnData(rng.poisson(rng.uniform(100, 300, 200), (40, 200)).astype(float))


@pytest.mark.reference
def test_estimates_and_failed_genes_equal_the_originals(one_group, original_params):
    model, original = fitted(one_group), original_params("scdesign")
    names = {"dropout_rate": "rate", "mean": "mu", "sd": "sigma", "cell_dropout_rate": "cell_dropout_rate"}
    for ours, theirs in names.items():
        np.testing.assert_allclose(getattr(model.mixture, ours), np.array(original[theirs], float), atol=1e-4)
    assert model.ceiling == pytest.approx(original["maxlog"])


@pytest.mark.reference
def test_output_resembles_the_originals(one_group, assert_matches_original):
    model = fitted(one_group)
    assert_matches_original("scdesign", lambda seed: model.simulate(103, np.random.default_rng(seed)))


def test_reads_are_spread_exactly(deep_cells):
    rng = np.random.default_rng(0)
    assert fitted(deep_cells).simulate(40, rng).sum() == deep_cells.X.sum()
    assert fitted(deep_cells, reads_per_cell=700).simulate(30, rng).sum() == 21_000


def test_each_group_lowers_genes_of_the_one_before(deep_cells):
    model = Scdesign(up_share=0, down_share=0.1, fold_range=(4, 5))
    counts = model.simulate_groups(deep_cells, {"a": 50, "b": 50, "c": 50}, np.random.default_rng(0))
    means = counts.toarray().reshape(3, 50, -1).mean(1)
    assert (means[1:] < means[:-1] / 2).sum(1).tolist() == [20, 20]
