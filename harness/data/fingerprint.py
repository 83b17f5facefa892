"""Tells whether two records were made on the same data."""

import hashlib

import numpy as np
import pandas as pd
from anndata import AnnData


def fingerprint(data: AnnData, *columns: str) -> str:
    """Return a digest of CSR counts, and of how `columns` group the cells. No name or file format enters."""
    digest = hashlib.sha256(repr(tuple(map(int, data.shape))).encode())
    groupings = [pd.factorize(data.obs[column])[0] for column in columns if column in data.obs]
    for integers in (np.diff(data.X.indptr), data.X.indices, *groupings):
        digest.update(np.ascontiguousarray(integers, "<i4").data)
    digest.update(np.ascontiguousarray(data.X.data, "<f4").data)
    return digest.hexdigest()[:16]
