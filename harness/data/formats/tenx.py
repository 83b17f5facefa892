"""Cell Ranger's output: a folder with a Matrix Market file, or an HDF5 file."""

from pathlib import Path

import h5py
import pandas as pd
from anndata import AnnData
from scipy.io import mmread

from harness.data.formats import Request, anndata_files
from harness.data.names import listing, option
from harness.errors import InputError


def read(path: Path, request: Request) -> AnnData:
    """Read a folder, the ``.mtx`` file in one, or an ``.h5`` file. Genes are named by their symbols."""
    if path.suffix.lower() == ".h5":
        return _read_hdf5(path, request)
    return _read_matrix_market(_matrix_in(path) if path.is_dir() else path)


def _read_hdf5(path: Path, request: Request) -> AnnData:
    with h5py.File(path, "r") as file:
        if "obs" in file:
            return anndata_files.read(path, request)
        groups = [name for name in file if f"{name}/barcodes" in file]
    if not groups:
        raise InputError(
            "it is an HDF5 file, but holds no 10x matrix. Give Cell Ranger's filtered_feature_bc_matrix.h5."
        )
    genome = request.take_layer(groups)
    if genome is None and len(groups) > 1:
        raise InputError(
            f"it holds several genomes: {listing(groups)}. Choose one with {option('layer', 'GENOME')}."
        )
    if genome is not None:
        request.notes.append(f"Read genome {genome!r}, as asked.")

    import scanpy

    return scanpy.read_10x_h5(path, genome=None if genome == "matrix" else genome, gex_only=False)


def _matrix_in(folder: Path) -> Path:
    # An unpacked copy beside its .gz is the same matrix.
    here = {file.name.removesuffix(".gz"): file for file in sorted(folder.glob("[!.]*.mtx*"))}
    if len(here) == 1:
        return next(iter(here.values()))
    below = [file for pattern in ("*/*.mtx*", "*/*/*.mtx*") for file in sorted(folder.glob(pattern))]
    if found := list(here.values()) or below:
        names = listing(file.relative_to(folder) for file in found)
        raise InputError(f"the folder is not a single 10x matrix: it holds {names}. Give the path of one.")
    raise InputError(
        "the folder holds neither a zarr store nor a 10x matrix (matrix.mtx, barcodes.tsv, and features.tsv "
        "or genes.tsv). Give such a folder, or a file."
    )


def _read_matrix_market(path: Path) -> AnnData:
    barcodes, features = _companion(path, "barcodes"), _companion(path, "features", "genes")
    counts = mmread(path).T.tocsr()
    if counts.shape != (len(barcodes), len(features)):
        raise InputError(
            f"{path.name} has {counts.shape[1]:,} rows and {counts.shape[0]:,} columns, but there are "
            f"{len(features):,} genes and {len(barcodes):,} barcodes. The three files must come from one "
            "run, with genes in rows, and no header above the names."
        )
    genes = features.rename(columns={0: "gene_ids", 2: "feature_types"}).filter(["gene_ids", "feature_types"])
    genes.index = features.get(1, features[0]).to_numpy()
    return AnnData(counts, obs=pd.DataFrame(index=barcodes[0].to_numpy()), var=genes)


def _companion(matrix: Path, *stems: str) -> pd.DataFrame:
    """Read the list of names beside a matrix. GEO puts one prefix before all three files."""
    prefix = matrix.name.partition(".mtx")[0].removesuffix("matrix")
    for name in (f"{prefix}{stem}.tsv{gzip}" for stem in stems for gzip in (".gz", "")):
        if (file := matrix.with_name(name)).exists():
            return pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)
    raise InputError(f"there is no {prefix}{stems[0]}.tsv(.gz) beside {matrix.name}. Put it in that folder.")
