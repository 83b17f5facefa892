import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from harness.errors import InputError, Undefined
from harness.metrics.kde import kde_test


@pytest.fixture
def pairs(shared):
    files = sorted((shared / "reference/simulation-scores/kde").glob("*.json"))
    assert len(files) == 17
    return {file.stem: json.loads(file.read_text()) for file in files}


@pytest.mark.reference
def test_statistic_and_z_match_r_given_its_bandwidths(pairs):
    for name, pair in pairs.items():
        r = pair["grid_free"]
        ours = kde_test(pair["x1"], pair["x2"], (r["H1"], r["H2"]))
        assert abs(ours.statistic - r["Tstat"]) <= 1e-3 * max(r["Tstat"], r["mean"]), name
        assert ours.null_mean == pytest.approx(r["mean"], rel=1e-9), name
        assert ours.z == pytest.approx(r["zstat"], rel=0.01, abs=0.02), name


@pytest.mark.reference
def test_one_dimensional_bandwidths_match_r(pairs):
    for name, pair in pairs.items():
        if name.startswith("d1"):
            expected = np.ravel([pair["grid_free"]["H1"], pair["grid_free"]["H2"]])
            assert np.ravel(kde_test(pair["x1"], pair["x2"]).bandwidths) == pytest.approx(expected, rel=1e-3)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("constant_first", "constant"),
        ("constant_both", "constant"),
        ("single_value", "fewer than two"),
        ("constant_column", "constant"),
        ("two_values", None),
        ("symmetric", None),
    ],
)
def test_inputs_on_which_r_fails(shared, name, reason):
    pair = json.loads((shared / "reference/simulation-scores/kde_degenerate.json").read_text())[name]
    if reason:
        with pytest.raises(Undefined, match=reason):
            kde_test(pair["x1"], pair["x2"])
    else:
        result = kde_test(pair["x1"], pair["x2"])
        assert math.isnan(result.z)
        assert result.statistic == pytest.approx(by_pairs(pair["x1"], pair["x2"], result)[0], rel=1e-3)
        assert result.similarity == 1


def by_pairs(x, y, result):
    """T and the similarity from every pair of points."""
    x, y = (np.asarray(sample, float).reshape(len(sample), -1) for sample in (x, y))

    def psi(a, b, bandwidth):
        scale = np.sqrt(np.diag(bandwidth))
        kernel = multivariate_normal(cov=bandwidth / np.outer(scale, scale))
        return kernel.pdf((a[:, None] - b) / scale).mean() / scale.prod()

    first, second = result.bandwidths
    own = psi(x, x, first) + psi(y, y, second)
    statistic = own - psi(x, y, first) - psi(y, x, second)
    return statistic, 1 - max((statistic - result.null_mean) / (own - result.null_mean), 0)


@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.floats(0, 3), st.sampled_from([1, 1e3, 1e7]))
def test_equals_the_sum_over_pairs_with_ties_and_outliers(seed, n_axes, shift, outlier):
    rng = np.random.default_rng(seed)
    x = rng.poisson(3, (60, n_axes)).astype(float)
    y = rng.lognormal(1, 0.5, (45, n_axes)) + shift
    y[0, 0] *= outlier
    result = kde_test(x, y)
    statistic, similarity = by_pairs(x, y, result)
    assert abs(result.statistic - statistic) <= 1e-4 * max(statistic, result.null_mean)
    assert result.similarity == pytest.approx(similarity, abs=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.floats(1e-3, 1e6))
def test_similarity_is_symmetric_and_free_of_units(seed, n_axes, unit):
    rng = np.random.default_rng(seed)
    x, y = rng.gamma(2, size=(80, n_axes)), rng.gamma(3, size=(50, n_axes))
    assert kde_test(y * unit + 5, x * unit + 5).similarity == pytest.approx(
        kde_test(x, y).similarity, abs=1e-4
    )


def test_two_dimensional_bandwidth_follows_its_closed_form():
    x = np.random.default_rng(0).gamma(2, size=(150, 2)) @ [[1, 0.5], [0, 30]]
    n, covariance = len(x), np.cov(x.T)
    squared = np.einsum("abi,ij,abj->ab", x[:, None] - x, np.linalg.inv(covariance), x[:, None] - x)
    pilot = n ** (-1 / 3)
    trace = np.mean((squared / pilot - 2) / pilot * np.exp(-squared / (2 * pilot)) / (2 * np.pi * pilot))
    expected = covariance * np.sqrt(-1 / (np.pi * n * trace))
    assert kde_test(x, x).bandwidths[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("x", "bandwidths", "error", "message"),
    [
        (np.c_[np.arange(9), 2 * np.arange(9)], None, Undefined, "on a line"),
        ([1, 2, np.nan], None, Undefined, "NaN"),
        (np.eye(3), None, InputError, "points × 2"),
        ([1, 2, 4], (-1, 1), InputError, "positive definite"),
        ([1, 2, 4], (1e-30, 1), InputError, "too narrow"),
    ],
)
def test_unusable_input_is_named(x, bandwidths, error, message):
    with pytest.raises(error, match=message):
        kde_test(x, x, bandwidths)
