import numpy as np
from anndata import AnnData

from harness.methods.integrators.fastmnn import multi_batch_pca
from harness.methods.models.mutual_neighbors import merge_in_turn
from harness.numerics.matrices import as_dense


def test_copying_a_batchs_cells_does_not_give_it_more_weight(two_batches):
    rows = np.r_[np.arange(240), np.flatnonzero(two_batches.obs["batch"] == "b0")]
    doubled = AnnData(
        two_batches.X[rows], obs=two_batches.obs.iloc[rows].set_index(np.arange(360).astype(str))
    )
    plain, weighted = (multi_batch_pca(data, np.arange(100), 5)[0] for data in (two_batches, doubled))
    np.testing.assert_allclose(np.abs(weighted[:240]), np.abs(plain), atol=1e-9)


def test_all_components_reconstruct_all_genes(make_batches):
    data, genes = make_batches([[10, 10], [10, 10]]), np.arange(0, 300, 3)
    cosine = as_dense(data.X) / np.linalg.norm(as_dense(data.X)[:, genes], axis=1, keepdims=True)
    components, rotation = multi_batch_pca(data, genes, 50)
    np.testing.assert_allclose(components @ rotation.T, cosine - cosine.mean(0), atol=1e-9)


def test_the_classic_correction_brings_three_batches_together_and_keeps_an_unshared_type():
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.repeat([0, 1, 2], 150))
    label = np.where(batch == 0, rng.integers(3, size=450), rng.integers(2, size=450))
    points = rng.normal(size=(450, 8)) + 20 * np.eye(8)[label] + 10 * np.eye(8)[5 + batch]
    merged = merge_in_turn(points, [np.flatnonzero(batch == b) for b in range(3)], 20)
    for shared in (0, 1):
        centres = [merged[(label == shared) & (batch == b)].mean(0) for b in range(3)]
        assert np.ptp(centres, axis=0).max() < 2  # They were 10 apart.
        assert np.linalg.norm(centres[0] - merged[label == 2].mean(0)) > 25
