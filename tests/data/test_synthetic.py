import numpy as np
import pytest

from harness.data.synthetic import two_types
from harness.errors import InputError
from harness.numerics.matrices import as_dense, log_normalize


def test_two_equal_types_as_sparse_as_umis():
    data = two_types(301, 0)
    assert data.shape == (301, 2000)
    assert sorted(data.obs["cell_type"].value_counts()) == [150, 151]
    assert 0.8 < 1 - data.X.nnz / np.prod(data.shape) < 0.92


def test_types_differ_in_the_marked_genes():
    data = two_types(400, 1, n_genes=500)
    values, first = as_dense(log_normalize(data.X)), (data.obs["cell_type"] == "group1").to_numpy()
    difference = np.abs(values[first].mean(0) - values[~first].mean(0))
    assert data.var["is_de"].to_numpy()[np.argsort(-difference)[:10]].all()


def test_seed_fixes_the_counts_and_at_any_size_the_genes():
    data = two_types(50, 3, n_genes=300)
    assert (data.X != two_types(50, 3, n_genes=300).X).nnz == 0
    assert data.var.equals(two_types(80, 3, n_genes=300).var)
    assert not data.var.equals(two_types(50, 4, n_genes=300).var)


def test_one_cell_is_refused():
    with pytest.raises(InputError, match="at least 2 cells"):
        two_types(1, 0)
