import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse


@pytest.fixture(scope="session")
def make_batches():
    """Makes raw counts with a strong batch effect, from a row of cell numbers per batch, one per type.

    The batches are interleaved, and the genes (g0, g1, … g10) are not in string order.
    """

    def make(cells=((60, 60), (60, 60)), n_genes=300, seed=0, strength=0.5):
        rng = np.random.default_rng(seed)
        cells = np.asarray(cells)
        batch, label = np.divmod(
            rng.permutation(np.repeat(np.arange(cells.size), cells.ravel())), cells.shape[1]
        )
        batch_effect = rng.normal(0, strength, (cells.shape[0], n_genes))
        markers = rng.normal(0, 1.2, (cells.shape[1], n_genes)) * (
            rng.random((cells.shape[1], n_genes)) < 0.2
        )
        profile = np.exp(rng.normal(0, 1, n_genes) + batch_effect[batch] + markers[label])
        depth = rng.lognormal(np.log(5 * n_genes), 0.25, (len(batch), 1))
        counts = rng.poisson(rng.gamma(10, depth * profile / profile.sum(1, keepdims=True) / 10))
        obs = pd.DataFrame(
            {"batch": [f"b{i}" for i in batch], "cell_type": [f"t{i}" for i in label]},
            index=[f"c{i}" for i in range(len(batch))],
            dtype="category",
        )
        var = pd.DataFrame(index=[f"g{i}" for i in range(n_genes)])
        return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=obs, var=var)

    return make


@pytest.fixture
def two_batches(make_batches):
    """Raw counts of 240 cells × 300 genes: obs["batch"] is b0 or b1, and obs["cell_type"] t0 or t1."""
    return make_batches()
