import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError, Undefined
from harness.metrics.variance_ratio import explained_variance, variance_ratio

COUNTS = np.random.default_rng(0).poisson(3, (8, 5))


@given(seed=st.integers(0, 1000), n_batches=st.integers(2, 5), n_groups=st.integers(2, 4))
def test_shares_match_nested_least_squares(seed, n_batches, n_groups):
    rng = np.random.default_rng(seed)
    batch, group = rng.integers(n_batches, size=60), rng.integers(n_groups, size=60)
    counts = rng.poisson(rng.gamma(2, size=(n_batches, 12))[batch] * rng.gamma(2, size=(n_groups, 12))[group])
    counts[:, 0] += 1
    values = np.log1p(1e4 * counts / counts.sum(1, keepdims=True))

    def residual(*factors):
        design = np.column_stack([np.ones(60), *(pd.get_dummies(factor) for factor in factors)])
        return np.sum((values - design @ np.linalg.lstsq(design, values, rcond=1e-10)[0]) ** 2)

    expected = (np.array([residual(group), residual(batch)]) - residual(batch, group)) / residual()
    np.testing.assert_allclose(explained_variance(counts, batch, group), expected, rtol=1e-9)
    assert variance_ratio(counts, batch, group) == pytest.approx(expected[0] / expected[1])


@pytest.mark.parametrize(
    ("batch", "group", "factor"),
    [("aaaaaaaa", "xxxxyyyy", "batch"), ("aaaabbbb", "xxyyzzzz", "batch"), ("aaaabbbb", "xxxxxxxx", "group")],
)
def test_confounded_or_single_level_is_undefined(batch, group, factor):
    with pytest.raises(Undefined, match=f"The {factor} effect cannot be measured"):
        variance_ratio(COUNTS, list(batch), list(group))


def test_identical_cells_are_undefined():
    with pytest.raises(Undefined, match="All cells are alike"):
        variance_ratio(np.tile([1, 2, 4], (8, 1)), list("aaaabbbb"), list("xyxyxyxy"))


def test_missing_label_is_refused():
    with pytest.raises(InputError, match="needs a batch and a group"):
        variance_ratio(COUNTS, list("aaaabbbb"), [*"xyxyxyx", None])
