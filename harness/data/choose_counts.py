"""Which of an object's matrices holds the raw counts."""

import re
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from harness.data.names import find_name, listing, option, plain
from harness.errors import InputError
from harness.numerics.matrices import as_csr, stored_values

COUNTS_NAME = re.compile(r"(raw)?(umi|read)?counts?(raw)?|umis?")
GENE_EXPRESSION = "Gene Expression"
BLOCK = 1 << 16  # values checked at a time: stays in the cache, and stops early on log values


def choose_counts(
    data: AnnData, layer: str | None, normalised: bool, genes_only: bool, notes: list[str]
) -> tuple[sparse.csr_matrix, pd.DataFrame]:
    """Return the counts and the table of their genes, and add to `notes` where they came from.

    `layer` is ``"X"``, ``"raw"``, the name of a layer, or a 10x feature type.
    """
    matrices = {} if data.X is None else {"X": data.X}
    matrices |= {name: data.layers[name] for name in data.layers if name is not None}
    if data.raw is not None:
        matrices[".raw"] = data.raw.X
    if not matrices:
        raise InputError(
            "there is no matrix: X, the layers and .raw are all empty. Save the raw counts in X."
        )

    feature_type = find_name(layer, data.var.get("feature_types", pd.Series()).unique()) if layer else None
    if layer is None or feature_type:
        name = _search(matrices, normalised, notes)
    else:
        name = _named(matrices, layer, normalised)
        notes.append(f"Counts are from {_describe(name)}, as asked.")

    genes = data.raw.var if name == ".raw" and data.raw is not None else data.var
    counts = as_csr(matrices[name])
    types = genes.get("feature_types", pd.Series())
    if types.nunique() < 2 or not (feature_type or (types == GENE_EXPRESSION).any()):
        return counts, genes
    kept = (types == (feature_type or GENE_EXPRESSION)).to_numpy()
    others = f"{(~kept).sum():,} of the {len(kept):,} features ({listing(types[~kept].unique())})"
    if feature_type or genes_only:
        notes.append(f"Left out {others}.")
        return counts[:, kept], genes[kept]
    notes.append(f"{others} are not genes. Leave them out with {option('layer', repr(GENE_EXPRESSION))}.")
    return counts, genes


def _named(matrices: dict[str, Any], layer: str, normalised: bool) -> str:
    name = find_name(layer, matrices)
    if name is None:
        raise InputError(
            f"there is no layer {layer!r}. Give one of {listing(matrices)} with {option('layer', 'NAME')}."
        )
    if fault := _fault(matrices[name], normalised):
        raise _no_counts({name: fault})
    return name


def _search(matrices: dict[str, Any], normalised: bool, notes: list[str]) -> str:
    """Take X if it holds counts, else the one matrix that does, preferring those named as counts."""
    named = [name for name in matrices if COUNTS_NAME.fullmatch(plain(name))]
    others = [name for name in matrices if name != "X" and name not in named]
    faults: dict[str, str] = {}
    for tier in (["X"] if "X" in matrices else [], named, others):
        for name in tier:
            if fault := _fault(matrices[name], normalised):
                faults[name] = fault
            elif len(matrices) > 1 and not stored_values(matrices[name]).any():
                faults[name] = "only zeros"
        usable = [name for name in tier if name not in faults]
        if not usable:
            continue
        chosen, *rivals = usable
        if any(not _same(matrices[chosen], matrices[name]) for name in rivals):
            raise InputError(
                f"several matrices could be the raw counts: {listing(usable)}. "
                f"Choose one with {option('layer', 'NAME')}."
            )
        because = f", because X has {faults['X']}" if "X" in faults else ""
        if list(matrices) != ["X"]:
            notes.append(f"{'Values' if normalised else 'Counts'} are from {_describe(chosen)}{because}.")
        if chosen == "X":
            notes.extend(
                f"Layer {name!r} differs from X; to use it, give {option('layer', name)}."
                for name in named
                if not _same(matrices["X"], matrices[name])
            )
        return chosen
    raise _no_counts(faults)


def _fault(matrix: Any, normalised: bool) -> str | None:
    """Say why the values are not counts, if they are not."""
    values = stored_values(matrix if not sparse.issparse(matrix) else matrix.tocsr()).ravel(order="K")
    if values.dtype.kind not in "iuf":
        return f"values of type {values.dtype}"
    if not values.size:
        return None
    lowest, highest = values.min(), values.max()
    if not np.isfinite([lowest, highest]).all():
        return "missing (NaN) or infinite values"
    if lowest < 0:
        return f"negative values (down to {lowest:.4g}), as scaled data does"
    if values.dtype.kind == "f" and not normalised:
        for start in range(0, values.size, BLOCK):
            block = values[start : start + BLOCK]
            if (fractional := block != np.rint(block)).any():
                return f"fractional values (such as {block[fractional][0]!s}), as log or normalised data does"
    return None


def _no_counts(faults: dict[str, str]) -> InputError:
    found = "; ".join(f"{_describe(name)} has {fault}" for name, fault in faults.items())
    return InputError(
        f"no raw counts were found: {found}. Give the counts from before normalisation, as whole numbers "
        f"(round estimated counts), in X or in a layer named with {option('layer', 'NAME')}."
    )


def _same(first: Any, second: Any) -> bool:
    return first is second or (first.shape == second.shape and (as_csr(first) != as_csr(second)).nnz == 0)


def _describe(name: str) -> str:
    return name if name in ("X", ".raw") else f"layer {name!r}"
