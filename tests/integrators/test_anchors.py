import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.errors import InputError, NotApplicable
from harness.methods.integrators.seurat import anchor_weights, seurat
from harness.methods.models.anchors import canonical_vectors
from harness.numerics.matrices import as_dense, log_normalize


@pytest.mark.parametrize("n_genes", [12, 60], ids=["more cells than genes", "more genes than cells"])
def test_canonical_vectors_are_singular_vectors_of_cell_correlations(n_genes):
    first, second = np.split(np.random.default_rng(0).normal(size=(50, n_genes)), [30])
    left, _, right = np.linalg.svd(stats.zscore(first, axis=1) @ stats.zscore(second, axis=1).T)
    expected, ours = np.vstack([left[:, :5], right[:5].T]), canonical_vectors(first, second, 5)
    np.testing.assert_allclose(ours * np.sign(ours[0] * expected[0]), expected, atol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from([0, 0.3, 1])), min_size=1), st.integers(1, 12))
def test_weights_are_shares_even_among_coincident_cells_and_worthless_anchors(anchors, k):
    anchored, scores = map(np.array, zip(*anchors, strict=True))
    weights = anchor_weights(np.arange(8.0)[:, None] // 3, anchored, scores, k, 1).toarray()
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(1), 1)


@pytest.mark.parametrize("reduction", ["cca", "rpca"])
def test_the_larger_batch_stays_and_the_smaller_moves_onto_it(make_batches, reduction):
    data = make_batches([[40, 40], [60, 60]])
    data.X = log_normalize(data.X)
    before, larger = as_dense(data.X), (data.obs["batch"] == "b1").to_numpy()
    after = seurat(data, np.random.default_rng(0), reduction=reduction)
    np.testing.assert_array_equal(after[larger], before[larger])
    gap_before, gap_after = (np.linalg.norm(x[larger].mean(0) - x[~larger].mean(0)) for x in (before, after))
    assert gap_after < gap_before / 4


@pytest.mark.parametrize("reduction", ["cca", "rpca"])
def test_a_batch_without_variation_has_no_anchors(make_batches, reduction):
    data = make_batches([[20, 20], [5, 5]])
    data.X = as_dense(data.X) * (data.obs["batch"] == "b0").to_numpy()[:, None]
    with pytest.raises(NotApplicable, match="no anchors between b1 and"):
        seurat(data, np.random.default_rng(0), reduction=reduction)


def test_an_unknown_reduction_is_refused(two_batches):
    with pytest.raises(InputError, match="Choose cca or rpca"):
        seurat(two_batches, np.random.default_rng(0), reduction="pca")
