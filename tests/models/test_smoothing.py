import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from harness.methods.models.smoothing import local_regression, regression_spline, running_mean, spline_maximum


def test_local_regression_is_weighted_least_squares():
    x, y = np.random.default_rng(0).normal(size=(2, 80))
    distances = np.abs(x - 0.4)
    weights = (1 - np.minimum(distances / np.sort(distances)[39], 1) ** 3) ** 3
    expected = np.polyval(np.polyfit(x, y, 2, w=np.sqrt(weights)), 0.4)
    assert local_regression(x, y, np.array([0.4]), span=0.5)[0] == pytest.approx(expected, abs=1e-5)


def test_local_regression_of_tied_points_is_their_mean():
    np.testing.assert_allclose(
        local_regression(np.ones(4), np.arange(4.0), np.array([1.0, 3.0])), 1.5, atol=1e-6
    )


def test_a_spline_with_a_knot_at_each_point_is_the_natural_interpolant():
    x, y, at = np.array([0, 1, 2.5, 3, 7]), np.array([1, -2, 0, 4, 3]), np.linspace(0, 7, 30)
    np.testing.assert_allclose(
        regression_spline(x, y, x, at), CubicSpline(x, y, bc_type="natural")(at), atol=1e-9
    )


@given(st.floats(-8, 8))
def test_spline_maximum_finds_a_peak_or_the_nearer_end(peak):
    grid = np.linspace(-6, 6, 11)
    assert spline_maximum(grid, -((grid[None] - peak) ** 2))[0] == pytest.approx(
        np.clip(peak, -6, 6), abs=0.04
    )


def test_running_mean_shortens_its_window_at_the_ends():
    assert running_mean(np.array([[0.0], [3], [6], [12]]), 3).ravel().tolist() == [1.5, 3, 7, 9]
