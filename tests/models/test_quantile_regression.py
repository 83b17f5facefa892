import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from harness.methods.models.quantile_regression import Observations, median_slope


def loss(residuals, quantile):
    return np.sum(residuals * (quantile - (residuals < 0)))


def least_loss(design, values, quantile):
    dual = optimize.linprog(
        -values, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(quantile - 1, quantile)
    )
    return -dual.fun


@given(st.integers(0, 2**31), st.integers(0, 6), st.sampled_from([0.05, 1, 50]), st.sampled_from([12, 200]))
def test_loss_is_that_of_a_linear_program(seed, degree, mean, n_rows):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.resize(np.linspace(-1, 1, n_rows * 3 // 4), n_rows))
    design = np.polynomial.chebyshev.chebvander(x, degree)
    rows = rng.integers(n_rows, size=400)
    values = np.log1p(rng.poisson(mean * np.exp(x[rows])))
    quantiles = [0.05, 0.5, 0.55, 0.95]
    fits = Observations(rows, values, n_rows).regress(design, quantiles)
    for quantile, fit in zip(quantiles, fits, strict=True):
        expected = least_loss(design[rows], values, quantile)
        assert loss(values - design[rows] @ fit, quantile) == pytest.approx(expected, abs=1e-4)


def test_median_slope_ignores_outliers():
    x = np.arange(21.0)
    y = 3 + 0.7 * x
    y[[2, 18]] += 50, -80
    assert median_slope(x, y) == 0.7


def test_slope_is_zero_where_either_variable_is_constant():
    varied = np.random.default_rng(0).random(30)
    assert median_slope(varied, np.zeros(30)) == 0
    assert median_slope(np.full(30, 0.1), varied) == 0
