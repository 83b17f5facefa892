import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from harness.numerics.linkage import average_linkage, join_closest


@pytest.mark.parametrize("n_points", [11, 400, 401, 1500])
@pytest.mark.parametrize("shape", ["normal", "heavy_tails", "line"])
def test_clusters_are_those_of_scipy(n_points, shape):
    rng = np.random.default_rng(n_points)
    points = {
        "normal": rng.normal(size=(n_points, 4)),
        "heavy_tails": rng.standard_cauchy((n_points, 4)),
        "line": np.sort(rng.random((n_points, 1)), axis=0),
    }[shape]
    tree = linkage(points, "average")
    for count in (2, 10, 450):
        expected = pd.factorize(fcluster(tree, count, "maxclust"))[0]
        np.testing.assert_array_equal(average_linkage(points, count), expected)


def test_duplicates_stay_together_and_weigh_as_many():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 3))[rng.geometric(0.08, 900) % 60]
    expected = pd.factorize(fcluster(linkage(points, "average"), 10, "maxclust"))[0]
    np.testing.assert_array_equal(average_linkage(points, 10), expected)


@pytest.mark.parametrize(("n_points", "expected"), [(1, 1), (4, 4), (600, 10)])
def test_equal_points_still_give_the_count_asked_for(n_points, expected):
    assert average_linkage(np.ones((n_points, 2)), 10).max() + 1 == expected


def test_joins_weigh_clusters_by_size():
    distances = np.array([[0.0, 1, 5], [1, 0, 4], [5, 4, 0]])
    pairs, heights = join_closest(distances, np.array([3, 1, 2]))
    assert pairs.tolist() == [[0, 1], [0, 2]]
    assert heights.tolist() == [1, 4.75]
