"""AnnData's own formats: h5ad, and zarr as a folder or a zip file."""

import zipfile
from pathlib import Path, PurePosixPath

import anndata
import h5py
from anndata import AnnData

from harness.data.formats import Request
from harness.errors import InputError

ZARR_MARKERS = (".zgroup", "zarr.json")


def read(path: Path, request: Request) -> AnnData:
    """Read the whole object."""
    if path.is_dir():
        return anndata.read_zarr(path)
    if path.suffix.lower() == ".zip":
        return _read_zipped_zarr(path)
    with h5py.File(path, "r") as file:
        if "obs" not in file:
            raise InputError(
                "it is an HDF5 file, but not an AnnData. Name a Cell Ranger file .h5 and a loom file .loom."
            )
    return anndata.read_h5ad(path)


def _read_zipped_zarr(path: Path) -> AnnData:
    import zarr

    with zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
        groups = [member.parent.parts for member in members if member.name in ZARR_MARKERS]
    if not groups:
        raise InputError("the zip file holds no zarr store. Unpack it and give the file or folder inside.")
    # Zipping the folder, rather than its contents, puts the store one level down.
    root = "/".join(min(groups))
    with zarr.storage.ZipStore(path, mode="r") as store:
        return anndata.read_zarr(zarr.open_group(store, mode="r", path=root))
