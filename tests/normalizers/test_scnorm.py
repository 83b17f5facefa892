import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from harness.errors import NotApplicable
from harness.methods import invoke, registry
from harness.methods.declare import with_params


def run(counts, batch=None, **params):
    batch = np.zeros(len(counts), int) if batch is None else batch
    obs = pd.DataFrame({"batch": batch.astype(str)}, index=np.arange(len(counts)).astype(str))
    method = with_params(registry.find("normalizer", "scnorm"), params)
    result = invoke.normalize(method, np.random.default_rng(0), AnnData(sparse.csr_matrix(counts), obs=obs))
    assert sparse.issparse(result)
    return np.expm1(result.toarray())


@pytest.fixture(scope="module")
def two_slopes():
    """The first 200 genes grow as the cube root of depth, and the others in proportion to it."""
    rng = np.random.default_rng(0)
    means = np.repeat([20, 400], 200) * rng.lognormal(0, 0.3, 400)
    return rng.poisson(means * rng.lognormal(0, 0.6, (120, 1)) ** np.repeat([1 / 3, 1], 200))


def slopes(normalized, counts):
    fitted = np.polyfit(np.log(counts.sum(1)), np.log(normalized), 1)[0]
    return np.array([np.median(fitted[:200]), np.median(fitted[200:])])


def test_the_search_removes_two_dependences_on_depth_where_one_group_cannot(two_slopes):
    assert np.abs(slopes(run(two_slopes), two_slopes)).max() < 0.05
    assert np.abs(slopes(run(two_slopes, n_groups=1), two_slopes)).max() > 0.3


def test_interleaved_batches_of_unlike_depth_are_brought_to_one_scale(two_slopes):
    batch = np.arange(120) % 2
    normalized = run(two_slopes * (1 + 4 * batch[:, None]), batch)
    assert np.median(normalized[1::2].mean(0) / normalized[::2].mean(0)) == pytest.approx(1, abs=0.02)
    assert normalized.sum(1).mean() == pytest.approx(1e4)


def test_zeros_stay_in_place_in_shallow_data():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-1.5, 1, 500) * rng.lognormal(0, 1, (150, 1)))
    counts[0], counts[:, 0], counts[::2, 1] = 0, 0, 0
    np.testing.assert_array_equal(run(counts, np.arange(150) % 2) > 0, counts > 0)


def test_constant_depth_leaves_nothing_to_correct():
    counts = np.random.default_rng(0).multinomial(10_000, np.full(250, 1 / 250), 30)
    np.testing.assert_allclose(run(counts), counts)


def test_a_batch_with_too_few_cells_is_named(two_slopes):
    with pytest.raises(NotApplicable, match="batch '1' has 0"):
        run(two_slopes, (np.arange(120) == 0).astype(int))
