"""One function per published copy, from its files to raw counts with labels."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from harness.numerics.matrices import as_csr, scale_cells


def pbmc68k() -> AnnData:
    """Read scanpy's bundled sample without importing scanpy, which takes seconds."""
    package = Path(find_spec("scanpy").origin).parent  # type: ignore[union-attr, arg-type]
    with warnings.catch_warnings(action="ignore"):  # before scanpy 1.12, the file has an outdated layout
        data = anndata.read_h5ad(package / "datasets" / "10x_pbmc68k_reduced.h5ad")
    totals = data.obs["n_counts"].to_numpy(np.int64)
    counts = scale_cells(data.raw.X.expm1(), 1e4 / totals)
    labels = data.obs["bulk_labels"]
    return _assemble(
        counts, data.obs_names, data.raw.var_names, cell_type=labels, total_counts_all_genes=totals
    )


def _assemble(counts: Any, cells: Any, genes: Any, **columns: Any) -> AnnData:
    """Join cells × genes values, rounded to whole counts, with names and one column per keyword."""
    obs = pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}, index=_unique(cells))
    return AnnData(as_csr(as_csr(counts, np.float64).rint()), obs, pd.DataFrame(index=_unique(genes)))


def _unique(names: Any) -> pd.Index:
    return anndata.utils.make_index_unique(pd.Index([str(name) for name in names]))
