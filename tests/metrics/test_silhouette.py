import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from harness.errors import InputError, Undefined
from harness.metrics.silhouettes import silhouette


def by_definition(points, labels):
    distances, widths = cdist(points, points), np.zeros(len(points))
    members = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ members, members.sum(0)
    for cell, own in enumerate(members):
        if sizes[own] > 1:
            a, b = (sums[cell] / np.maximum(sizes - 1, 1))[own][0], (sums[cell] / sizes)[~own].min()
            widths[cell] = (b - a) / max(a, b) if a or b else 0
    return widths


def test_agrees_with_scikit_learn_across_several_tasks_and_tiles():
    from sklearn.metrics import silhouette_samples

    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(list("abcde"), [1701, 1, 2, 257, 800]))
    points = rng.normal(size=(len(labels), 30)) + (labels == "a")[:, None]
    np.testing.assert_allclose(silhouette(points, labels), silhouette_samples(points, labels), atol=1e-5)


@given(st.integers(0, 2**32 - 1), st.integers(2, 90), st.integers(1, 12), st.integers(2, 90))
def test_follows_the_definition_on_a_grid_full_of_ties(seed, n_cells, n_axes, n_labels):
    rng = np.random.default_rng(seed)
    points, labels = rng.integers(3, size=(n_cells, n_axes)), rng.permutation(n_cells) % n_labels
    np.testing.assert_allclose(silhouette(points, labels), by_definition(points, labels), atol=1e-5)


@pytest.mark.parametrize("kind", ["duplicates", "off_centre", "distant_label", "outlier", "near_duplicates"])
def test_stays_accurate_where_dot_products_cancel(kind):
    rng = np.random.default_rng(1)
    labels = np.arange(1800) % 3
    points = rng.normal(size=(1800, 30)) + labels[:, None] / 2
    repeated = points[np.arange(1800) % 6]
    points = {
        "duplicates": repeated,
        "off_centre": points + 1e9,
        "distant_label": points + 1e7 * (labels == 2)[:, None],
        "outlier": np.vstack([np.full(30, 1e15), points[1:]]),
        "near_duplicates": repeated + 1e-5 * points,
    }[kind]
    np.testing.assert_allclose(silhouette(points, labels), by_definition(points, labels), atol=2e-5)


@pytest.mark.parametrize("scale", [1e-200, 1e-25, 1e25, 1e200])
def test_units_do_not_matter(scale):
    points, labels = np.random.default_rng(2).normal(size=(50, 4)), np.arange(50) % 2
    np.testing.assert_allclose(silhouette(points * scale, labels), by_definition(points, labels), atol=1e-5)


def test_coinciding_cells_have_no_width():
    assert not silhouette(np.full((30, 3), 0.1), np.arange(30) % 4).any()


def test_thread_count_changes_no_bit(monkeypatch):
    rng = np.random.default_rng(3)
    points, labels = rng.normal(size=(4000, 7)), np.maximum(rng.integers(-80, 80, 4000), 0)
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(silhouette(points, labels))
    np.testing.assert_array_equal(*results)


def test_memory_is_far_below_that_of_all_distances():
    points, labels = np.random.default_rng(4).normal(size=(10_000, 5)), np.arange(10_000) % 2
    silhouette(points[:9], labels[:9])
    tracemalloc.start()
    silhouette(points, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(points) ** 2 / 10


@pytest.mark.parametrize(
    ("points", "labels", "error", "message"),
    [
        ([[0], [1]], ["a", "a"], Undefined, "two labels"),
        ([[0], [np.nan]], ["a", "b"], InputError, "NaN or infinite for 1 cells"),
        ([0, 1], ["a", "b"], InputError, "a row per cell"),
        ([["x"], ["y"]], ["a", "b"], InputError, "numbers only"),
        ([[0], [1]], ["a"], InputError, "each of the 2 cells"),
        ([[0], [1], [2]], ["a", "b", np.nan], InputError, "1 cells have no label"),
    ],
)
def test_bad_input_is_named(points, labels, error, message):
    with pytest.raises(error, match=message):
        silhouette(points, labels)
