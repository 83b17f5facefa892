import numpy as np
import pytest
from scipy import sparse

from harness.errors import Undefined
from harness.metrics import differential
from harness.numerics.matrices import log_normalize


@pytest.mark.reference
def test_false_discovery_rates_are_those_of_limma(shared):
    draw = np.load(shared / "reference/denoising/limma_de.npz")
    values, group = log_normalize(draw["counts"]), draw["group"]
    found = differential.contrast(values[group == 0], values[group == 1], draw["counts"].any(0))
    np.testing.assert_allclose(found.q, draw["unadjusted_fdr"], rtol=1e-6)


def test_constant_genes_are_not_tested():
    values = np.random.default_rng(0).normal(size=(50, 30))
    values[:, 0], values[:, 1], values[:20, 2] = 0.1, np.arange(50) < 20, 9
    found = differential.contrast(values[:20], values[20:], np.arange(30) != 2)
    assert np.flatnonzero(np.isnan(found.q)).tolist() == [0, 2]
    assert found.called[:3].tolist() == [False, True, False]


def test_rates():
    called, truth = np.array([1, 0, 1, 0, 0, 0], bool), np.array([1, 1, 0, 0, 0, 0], bool)
    assert differential.true_positive_rate(called, truth) == 0.5
    assert differential.true_negative_rate(called, truth) == 0.75
    with pytest.raises(Undefined, match="no gene"):
        differential.true_positive_rate(called, np.zeros(6, bool))
    with pytest.raises(Undefined, match="every gene"):
        differential.true_negative_rate(called, np.ones(6, bool))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_group_effect_is_that_of_least_squares(layout):
    group, batch = np.repeat([0, 1, 0, 1, 1], [18, 2, 5, 25, 6]), np.repeat([0, 1, 2], [20, 30, 6])
    values = np.random.default_rng(0).normal(size=(56, 4)) + 5 * batch[:, None]
    expected = np.linalg.lstsq(np.column_stack([group, np.eye(3)[batch]]), values)[0][0]
    found = differential.within_batch_difference(layout(values), group == 0, group == 1, batch)
    np.testing.assert_allclose(found, expected)


def test_groups_in_different_batches_give_the_plain_difference():
    group, values = np.array([0, 0, 1]), np.array([[1.0], [3.0], [7.0]])
    assert differential.within_batch_difference(values, group == 0, group == 1, group) == [5]


@pytest.mark.parametrize(("factor", "expected"), [(1, 0), (0.25, 0.75), (0, 1), (2, -1)])
def test_shrinkage(factor, expected):
    before = np.array([1.0, -2.0, 0.5])
    assert differential.fold_change_shrinkage(factor * before, before) == pytest.approx(expected)
