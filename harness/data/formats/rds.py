"""R's .rds files: a Seurat object, a SingleCellExperiment, or a bare matrix or data frame."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from harness.data.formats import Request
from harness.data.formats.orientation import cells_by_genes
from harness.data.names import listing, option
from harness.data.r_objects import LabelledMatrix, RNode, read_r
from harness.errors import InputError

SEURAT_LAYERS = ("counts", "data")
IN_MEMORY = "Convert it in R with as(counts, 'CsparseMatrix') and save the object again."


def read(path: Path, request: Request) -> AnnData:
    """Read the object. Its matrices become layers, and its reductions go to obsm."""
    node = read_r(path)
    slots = node.attributes
    if {"assays", "meta.data"} <= slots.keys():
        return _seurat(node, request)
    if {"assays", "colData"} <= slots.keys():
        return _summarized_experiment(node)
    if _is_matrix(node):
        matrix = node.matrix()
        return cells_by_genes(matrix.values, matrix.rows, matrix.columns, request)
    if "data.frame" in node.classes and (frame := node.frame()).shape == frame.select_dtypes("number").shape:
        rows = None if isinstance(frame.index, pd.RangeIndex) else list(frame.index)
        return cells_by_genes(frame.to_numpy(), rows, list(frame.columns), request)
    raise InputError(
        f"it holds an {node}. Save one Seurat object, SingleCellExperiment or count matrix with saveRDS()."
    )


def _summarized_experiment(node: RNode) -> AnnData:
    # Older objects keep the assays in a reference class, whose field "data" is stored under this name.
    assays = node["assays"].get(".->data") or node["assays"]["data"]
    matrices = _matrices(assays)
    if not matrices or ("counts" in assays and "counts" not in matrices):
        raise InputError(f"its counts are absent, or kept outside the file as a DelayedArray. {IN_MEMORY}")
    ranges = node.get("rowRanges")
    named = node if ranges is None else ranges.get("partitioning") or ranges["ranges"]
    reductions = node["int_colData"].get("reducedDims") if "int_colData" in node else None
    return AnnData(
        obs=node["colData"].frame().rename(index=str),
        var=pd.DataFrame(index=named["NAMES"].strings()) if "NAMES" in named else None,
        layers={name: matrix.values.T for name, matrix in matrices.items()},
        obsm={name: matrix.values for name, matrix in _matrices(reductions).items()} if reductions else None,
    )


def _seurat(node: RNode, request: Request) -> AnnData:
    cells = node["meta.data"].frame().rename(index=str)
    if "active.ident" in node and "ident" not in cells:
        cells["ident"] = node["active.ident"].vector()
    assay = _choose_assay(dict(node["assays"].items()), request)
    data = _assay5(assay, request) if "layers" in assay.attributes else _assay4(assay)
    data.obs = cells.loc[data.obs_names]
    for name, reduction in node["reductions"].items():
        embedding = reduction["cell.embeddings"].matrix()
        if embedding.rows and data.obs_names.isin(embedding.rows).all():
            data.obsm[name] = embedding.values[pd.Index(embedding.rows).get_indexer(data.obs_names)]
    return data


def _choose_assay(assays: dict[str, RNode], request: Request) -> RNode:
    # The counts of an SCT assay are whole numbers, but corrected for depth.
    raw = [name for name, assay in assays.items() if "SCTAssay" not in assay.classes and name != "integrated"]
    name = request.take_layer(assays) or ("RNA" if "RNA" in assays else raw[0] if len(raw) == 1 else None)
    if name is None or (request.layer and request.layer.lower() not in SEURAT_LAYERS):
        raise InputError(
            f"it has no assay {request.layer or 'RNA'!r}. Choose the one of {listing(assays)} that has "
            f"raw counts with {option('layer', 'ASSAY')}."
        )
    others = f" (the others: {listing(other for other in assays if other != name)})" * (len(assays) > 1)
    request.notes.append(f"Read Seurat assay {name!r}{others}.")
    return assays[name]


def _assay4(assay: RNode) -> AnnData:
    matrices = {name: assay[name].matrix() for name in SEURAT_LAYERS}
    named = matrices["data"]  # never empty, whereas the counts may have been dropped
    return AnnData(
        obs=pd.DataFrame(index=named.columns),
        var=pd.DataFrame(index=named.rows),
        layers={
            name: matrix.values.T
            for name, matrix in matrices.items()
            if matrix.values.shape == named.values.shape
        },
    )


def _assay5(assay: RNode, request: Request) -> AnnData:
    """Join split layers, such as ``counts.1`` and ``counts.2``, each of which has some cells and genes."""
    cells, genes = assay["cells"].matrix(), assay["features"].matrix()
    data = AnnData(obs=pd.DataFrame(index=cells.rows), var=pd.DataFrame(index=genes.rows))
    stored = dict(assay["layers"].items())
    for kind in SEURAT_LAYERS:
        parts = [kind] if kind in stored else [name for name in stored if name.startswith(f"{kind}.")]
        if not parts:
            continue
        if not all(_is_matrix(stored[name]) for name in parts):
            raise InputError(f"its {kind} are kept outside the file, as BPCells does. {IN_MEMORY}")
        holds_cell, holds_gene = _membership(cells, parts), _membership(genes, parts)
        if (holds_cell.sum(axis=1) != 1).any():
            if kind != "counts":
                continue
            raise InputError(
                f"its layers {listing(parts)} do not hold each cell once. Keep one layer of counts, in R."
            )
        blocks = [stored[name].matrix().values for name in parts]
        data.layers[kind] = _joined(blocks, holds_cell, holds_gene)
        if kind == "counts" and len(parts) > 1:
            request.notes.append(f"Joined the layers {listing(parts)}.")
    return data


def _membership(table: LabelledMatrix, layers: list[str]) -> np.ndarray:
    return pd.DataFrame(table.values, columns=table.columns)[layers].to_numpy(dtype=bool)


def _joined(blocks: list, holds_cell: np.ndarray, holds_gene: np.ndarray) -> sparse.csr_matrix:
    values, cells, genes = [], [], []
    for i, block in enumerate(map(sparse.coo_matrix, blocks)):
        values.append(block.data)
        cells.append(np.flatnonzero(holds_cell[:, i])[block.col])
        genes.append(np.flatnonzero(holds_gene[:, i])[block.row])
    positions = np.concatenate(cells), np.concatenate(genes)
    return sparse.csr_matrix((np.concatenate(values), positions), (len(holds_cell), len(holds_gene)))


def _matrices(node: RNode) -> dict[str, LabelledMatrix]:
    """Return the matrices in a list; those without a name are numbered."""
    return {
        name or str(i): item.matrix() for i, (name, item) in enumerate(node.items(), 1) if _is_matrix(item)
    }


def _is_matrix(node: RNode) -> bool:
    slots = node.attributes
    return {"x", "Dim"} <= slots.keys() or (node.kind in {"INT", "REAL"} and "dim" in slots)
