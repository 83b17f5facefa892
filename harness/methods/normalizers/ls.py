"""Library-size scaling."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from harness.methods.declare import normalizer
from harness.numerics.matrices import log_normalize


@normalizer("ls", implementation="formula", citation="Satija et al. 2015")
def ls(data: AnnData, rng: np.random.Generator, *, total: float = 1e4) -> sparse.csr_matrix:
    """Scale every cell to the same total, and take ln(1 + x)."""
    return log_normalize(data.X, total)
