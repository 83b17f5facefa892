from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from harness.methods import registry


@pytest.fixture
def declare(tmp_path, monkeypatch):
    """Writes a script into a folder with an awkward name, and declares it for this test alone."""
    registry.methods()
    monkeypatch.setattr(registry, "_methods", dict(registry._methods))
    folder = tmp_path / "my 'own' scripts"
    folder.mkdir()

    def declare(declarer, kind, text, **declaration):
        script = folder / ("mine.R" if declarer.__name__ == "r_method" else "mine.py")
        script.write_text(dedent(text), "utf-8")
        declarer(kind, "mine", script, **declaration)
        return registry.find(kind, "mine")

    return declare


@pytest.fixture
def data():
    """Counts whose names would not survive being pasted into code or parsed as a table."""
    obs = pd.DataFrame(
        {"batch": ["b 2", "NA", "b 2", "NA", "b 2"], "cell_type": ["β", "β", "T", "T", "T"]},
        index=["c10", "c2", 'say "x"', "1e3", "back\\slash"],
        dtype="category",
    )
    counts = sparse.csr_matrix(np.arange(20, dtype=np.float32).reshape(5, 4) % 7)
    return AnnData(counts, obs=obs, var=pd.DataFrame(index=["NA", "HLA-A_1", "γ", "two\nlines"]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
