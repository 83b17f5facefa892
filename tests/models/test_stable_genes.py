import numpy as np
from scipy import sparse

from harness.methods.models.stable_genes import gamma_normal_mixtures, stability_index


def test_mixture_is_recovered_from_the_positive_values():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.gamma(3, 0.3, 6000), rng.normal(5, 0.6, 14000), np.zeros(5000)])
    fitted = gamma_normal_mixtures(sparse.csr_matrix(values[:, None]))
    np.testing.assert_allclose(fitted[:, 0], [0.7, 5, 0.6], atol=0.02)


def test_steady_genes_rank_above_genes_that_switch_off():
    rng = np.random.default_rng(0)
    steady = rng.normal(5, 0.3, (400, 20))
    switching = np.where(
        rng.random((400, 20)) < 0.5, rng.normal(5, 0.8, (400, 20)), rng.gamma(2, 0.3, (400, 20))
    )
    switching *= rng.random((400, 20)) < 0.7
    index = stability_index(sparse.csr_matrix(np.hstack([steady, switching])))
    assert index[:20].mean() > index[20:].mean() + 0.2


def test_genes_with_one_or_two_distinct_values_get_an_index():
    values = np.array([[2, 1, 0], [2, 3, 0], [2, 1, 1e-3], [2, 3, 0]])
    index = stability_index(sparse.csr_matrix(values))
    assert ((index > 0) & (index < 1)).all()
