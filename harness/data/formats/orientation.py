"""Which way round a matrix is, in formats that do not say. Its shape is never taken as evidence."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from harness.data.formats import Request
from harness.data.names import listing, option, plain
from harness.errors import InputError

# Plain headings of a column of names.
GENE_HEADING = re.compile(
    r"(ensembl|entrez)?(gene|feature)s?(id|name|symbol)?s?|(hgnc|mgi)?symbols?|ensembl(id)?|entrez(id)?|varnames"
)
CELL_HEADING = re.compile(r"(cell|barcode|cellbarcode)s?(id|name)?s?|obsnames")
NEUTRAL_HEADING = re.compile(r"|id|index|names?|rownames?|unnamed0")

CELL_NAME = re.compile(r"[ACGT]{8,}|(^|[\W_])cell[\W_]?\d|^GSM\d{5}", re.IGNORECASE)
GENE_NAME = re.compile(r"^(ENS[A-Z]*G\d{6}|FBgn\d|WBGene\d|AT\dG\d{5}|gene[\W_]?\d)", re.IGNORECASE)
# Housekeeping genes, and families large enough to have members in most lists of genes.
WELL_KNOWN_GENE = re.compile(
    r"ACTB|GAPDH|B2M|MALAT1|TMSB4X|FTH1|EEF1A1|LYZ|NKG7|MS4A\d+|CD3[DEG]|CD79[AB]|RP[LS]\d+[AXL]?|S100A\d+"
    r"|MT[-.](CO|ND|ATP)\d|HLA[-.]\w+|SLC\d+A\d+|COL\d+A\d|(ZNF|ZFP|TMEM|KRT|CXCL|CCL)\d+",
    re.IGNORECASE,
)
OTHER_SIDE = {"rows": "columns", "columns": "rows"}


def cells_by_genes(
    values: Any,
    rows: Sequence[str] | None,
    columns: Sequence[str] | None,
    request: Request,
    heading: str = "",
    annotations: dict[str, list[str]] | None = None,
) -> AnnData:
    """Turn a matrix so that cells are rows, and note why. `heading` and `annotations` describe its rows."""
    side, reason = request.genes_in, "as asked"
    if side is None:
        side, reason = _side_of_genes({"rows": rows or [], "columns": columns or []}, heading, request)
    request.notes.append(f"Genes are in {side}, {reason}.")
    down = pd.DataFrame(annotations, index=rows or list(map(str, range(values.shape[0]))))
    across = pd.DataFrame(index=columns or list(map(str, range(values.shape[1]))))
    return AnnData(values.T, across, down) if side == "rows" else AnnData(values, down, across)


def _side_of_genes(names: dict[str, Sequence[str]], heading: str, request: Request) -> tuple[str, str]:
    evidence = {}
    for side, these in names.items():
        if cells := _mostly(these, CELL_NAME):
            evidence[OTHER_SIDE[side]] = f"since the {side} are named like cells ({listing(cells[:2])})"
        known = [name for name in these if WELL_KNOWN_GENE.fullmatch(name)]
        if genes := _mostly(these, GENE_NAME) or (known if len(known) > 1 and not cells else []):
            evidence[side] = f"since the {side} are named like genes ({listing(genes[:2])})"
        # Mere numbers turn up in a table of cells for other reasons.
        if 2 * sum(name in request.known_cells and not name.isdigit() for name in these) > len(these):
            evidence[OTHER_SIDE[side]] = f"since the {side} are the cells of the metadata table"
    if not evidence:
        for pattern, side in ((GENE_HEADING, "rows"), (CELL_HEADING, "columns")):
            if pattern.fullmatch(plain(heading)):
                evidence[side] = f"since the column of names is headed {heading!r}"
    if len(evidence) == 1:
        return evidence.popitem()
    raise InputError(
        f"its names do not show whether genes are in rows ({listing(names['rows'], 3)}) or in columns "
        f"({listing(names['columns'], 3)}). Say which with {option('genes_in', 'rows|columns')}."
    )


def _mostly(names: Sequence[str], pattern: re.Pattern[str]) -> list[str]:
    matches = [name for name in names if pattern.search(name)]
    return matches if 2 * len(matches) > len(names) else []
