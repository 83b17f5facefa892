import numpy as np
import pytest
from scipy import optimize, stats

from harness.methods.models.distributions import gamma_by_distance, shapiro_wilk_p


@pytest.mark.parametrize("n", [4, 5, 6, 11, 12, 100, 5000])
@pytest.mark.parametrize("shape", [2, 500])
def test_shapiro_wilk_equals_scipys(n, shape):
    values = np.random.default_rng(n).gamma(shape, size=n)
    assert shapiro_wilk_p(values) == pytest.approx(stats.shapiro(values).pvalue, abs=1e-5)


@pytest.mark.parametrize("spread", [0.1, 1, 3])
def test_gamma_has_the_least_distance(spread):
    values = np.random.default_rng(0).lognormal(2, spread, 300)

    def distance(logs):
        return stats.cramervonmises(values, "gamma", (np.exp(logs[0]), 0, np.exp(-logs[1]))).statistic

    found = np.log(gamma_by_distance(values))
    best = optimize.minimize(distance, found + 0.2, method="Nelder-Mead").x
    np.testing.assert_allclose(found, best, atol=2e-3)


def test_constant_values_give_a_narrow_gamma():
    shape, rate = gamma_by_distance(np.full(10, 3.0))
    assert shape / rate == pytest.approx(3)
    assert shape > 1e5
