"""Counts as text: a matrix under a header, or a line per gene, cell and count."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from harness.data.choose_columns import BATCH, MISSING
from harness.data.choose_counts import COUNTS_NAME
from harness.data.formats import Request
from harness.data.formats.delimited import LINES_EXAMINED, Row, open_rows
from harness.data.formats.orientation import CELL_HEADING, GENE_HEADING, NEUTRAL_HEADING, cells_by_genes
from harness.data.names import listing, option, plain
from harness.errors import InputError

NUMBER = re.compile(r"[-+−(]?\.?\d[\d.,'’\s]*(e[-+]?\d+)?[-)%]?", re.IGNORECASE)
# Plain names of rows and columns of numbers that are neither a gene nor a cell.
TOTAL = re.compile(r"(grand|sub)?totals?|sum")
DESCRIPTION = re.compile(r"start|end|(gene)?length|chr(om(osome)?)?|strand|clusters?|leiden|louvain|group")


@dataclass(frozen=True)
class Layout:
    """The heading of each column, and the positions of the names, the counts and the other columns."""

    headings: list[str]
    names: int | None
    counts: np.ndarray
    annotations: list[int]


def read(path: Path, request: Request) -> AnnData:
    """Read a table a line at a time, so that only its nonzero counts are ever held."""
    with open_rows(path) as (separator, rows):
        top = list(islice(rows, LINES_EXAMINED))
        headings, start = _find_header(top)
        body = _body(chain(top[start:], rows), headings, request)
        if (triple := _triple_columns(headings)) is not None:
            return _read_triples(body, headings, triple, separator, request)
        sample = list(islice(body, LINES_EXAMINED))
        return _read_matrix(chain(sample, body), _layout(headings, sample), separator, request)


def _find_header(top: list[Row]) -> tuple[list[str], int]:
    """Return a heading for each column, all empty if there is no header, and where the counts start."""
    numeric = [len(row.fields) for row in top if _has_numbers(row)]
    if not numeric:
        raise InputError(
            f"it holds no counts. If it is a table of cells, give it with {option('metadata', 'TABLE')}."
        )
    # Lines of counts outnumber titles; on a tie, the longer are the counts.
    width = Counter(sorted(numeric, reverse=True)).most_common(1)[0][0]
    first = next(
        i
        for i, row in enumerate(top)
        if len(row.fields) >= width - 1 and _has_numbers(row) and _filled(row) > width // 2
    )
    if _is_numbered_header(top[first], width):
        first += 1
    above = [row for row in top[:first] if len(row.fields) >= width - 1 and _filled(row) >= width // 2]
    if not above:
        if first or not NUMBER.fullmatch(top[0].fields[0].strip()):
            raise InputError(
                f"no header fits the {width:,} fields of line {top[first].line}. "
                "Put one line above the counts, with a name for each column."
            )
        return [""] * width, 0
    header = above[-1]
    headings = header.padded(0)
    if len(headings) == width - 1 and not _heads_names(headings[0]):
        headings.insert(0, "")  # R writes no heading above row names
    if len(headings) < width:
        raise InputError(
            f"the header, line {header.line}, has {len(headings):,} fields and the lines below have {width:,}. "
            "Give each column a name."
        )
    return headings, top.index(header) + 1


def _is_numbered_header(row: Row, width: int) -> bool:
    """Tell a header whose names are numbers from the first line of counts."""
    fields = row.padded(0)
    if not all(map(_is_number, fields[1:])):
        return sum(map(_is_number, fields)) < len(fields) / 2 and _heads_names(fields[0])
    distinct = len(set(fields)) == len(fields)
    return distinct and (
        _heads_names(fields[0]) or _counts_up(fields) or (len(fields) > 3 and _counts_up(fields[1:]))
    )


def _body(rows: Iterator[Row], headings: list[str], request: Request) -> Iterator[Row]:
    """Pass over remarks, totals and repeats of the header."""
    named = [heading for heading in headings if heading]
    for row in rows:
        first = row.fields[0].strip()
        remark = first.startswith("#") or (len(row.fields) == 1 and re.search(r"\s|^\W+$", first))
        if remark or TOTAL.fullmatch(plain(first)):
            request.notes.append(f"Left out line {row.line} ({first[:40]!r}).")
        elif len(row.fields) > len(headings):
            raise InputError(
                f"line {row.line} has {len(row.fields):,} fields, but the table has {len(headings):,} columns. "
                "Remove the extra ones, or put quotes around a value that holds the separator."
            )
        elif row.fields[-1].strip() != headings[-1] or [field for field in row.padded(0) if field] != named:
            yield row


def _layout(headings: list[str], sample: list[Row]) -> Layout:
    if not sample:
        raise InputError("it has a header but no counts. Save or download it again.")
    columns = list(zip(*(row.padded(len(headings)) for row in sample), strict=True))
    used = [i for i, column in enumerate(columns) if headings[i] or any(column)]
    text = [i for i in used if _is_text(columns[i])]
    described = {i for i in used if _describes(headings[i])}
    # Row numbers, as R and pandas write them before the names, are names only where there are no others.
    numbered = [
        i for i in used[:1] if any(headings) and (_heads_names(headings[i]) or _counts_up(columns[i]))
    ]
    labels = [i for i in text if i not in described]
    names = next(iter([i for i in labels if i <= used[0] + 1 or _heads_names(headings[i])] + numbered), None)
    beside = {
        *text,
        *described,
        *numbered,
        *(
            i
            for i in used
            if headings[i] and _heads_names(headings[i]) and plain(headings[i]) not in ("x", "v1")
        ),
    }
    counts = [i for i in used if i not in beside]
    if not counts:
        raise InputError(
            f"it holds no counts. If it is a table of cells, give it with {option('metadata', 'TABLE')}."
        )
    if any(headings) and (nameless := [i + 1 for i in counts if not headings[i]]):
        raise InputError(f"column {nameless[0]} has no name in the header. Name it or remove it.")
    return Layout(headings, names, np.array(counts), sorted(beside - {names}))


def _read_matrix(rows: Iterator[Row], layout: Layout, separator: str, request: Request) -> AnnData:
    headings = layout.headings
    names: list[str] = []
    annotations: dict[int, list[str]] = {i: [] for i in layout.annotations}
    positions, values = [], []
    for row in rows:
        fields = np.array(row.fields + [""] * (len(headings) - len(row.fields)), dtype=object)
        entries = fields[layout.counts]
        # Most entries are zeros, and comparing is far cheaper than parsing.
        filled = np.flatnonzero(entries != "0")
        numbers = _numbers(entries[filled], layout.counts[filled], row, headings, separator)
        positions.append(filled[numbers != 0].astype(np.int32))
        values.append(numbers[numbers != 0])
        for i, column in annotations.items():
            column.append(fields[i].strip())
        if layout.names is not None:
            names.append(fields[layout.names].strip())
            if not names[-1]:
                raise InputError(f"line {row.line} has counts but no name. Name it or remove it.")
    starts = np.cumsum([0, *map(len, values)])
    matrix = sparse.csr_matrix(
        (np.concatenate(values), np.concatenate(positions), starts), (len(values), len(layout.counts))
    )
    described = {headings[i] or f"column {i + 1}": column for i, column in annotations.items()}
    if described:
        request.notes.append(f"Columns that are not counts: {listing(described)}.")
    if layout.names is None:
        request.notes.append("The rows have no names, so they are numbered from 0.")
    columns = [headings[i] for i in layout.counts] if any(headings) else None
    heading = "" if layout.names is None else headings[layout.names]
    return cells_by_genes(matrix, names or None, columns, request, heading, described)


def _triple_columns(headings: list[str]) -> list[int] | None:
    """Return the positions of the cell, the gene and the count, if the table has a line for each count."""
    found = [
        next((i for i, heading in enumerate(headings) if pattern.fullmatch(plain(heading))), -1)
        for pattern in (CELL_HEADING, GENE_HEADING, COUNTS_NAME)
    ]
    return None if -1 in found else found


def _read_triples(
    rows: Iterator[Row], headings: list[str], columns: list[int], separator: str, request: Request
) -> AnnData:
    cells: dict[str, int] = {}
    genes: dict[str, int] = {}
    counts: dict[tuple[int, int], float] = {}
    for row in rows:
        fields = row.padded(len(headings))
        cell, gene, count = (fields[i] for i in columns)
        position = cells.setdefault(cell, len(cells)), genes.setdefault(gene, len(genes))
        if position in counts or not (cell and gene):
            raise InputError(
                f"line {row.line} repeats or lacks a name (cell {cell!r}, gene {gene!r}). "
                "Keep one line for each gene in each cell."
            )
        counts[position] = _number(count, row, headings[columns[2]], separator)
    request.notes.append(f"Each line is one count: {listing(headings[i] for i in columns)}.")
    matrix = sparse.csr_matrix((list(counts.values()), np.array(list(counts)).T), (len(cells), len(genes)))
    return AnnData(matrix, pd.DataFrame(index=list(cells)), pd.DataFrame(index=list(genes)))


def _numbers(
    texts: np.ndarray, columns: np.ndarray, row: Row, headings: list[str], separator: str
) -> np.ndarray:
    try:
        numbers = texts.astype(np.float64)
        if np.isfinite(numbers).all():
            return numbers
    except ValueError:
        pass
    return np.array(
        [
            _number(text, row, headings[i] or str(i + 1), separator)
            for text, i in zip(texts, columns, strict=True)
        ]
    )


def _number(text: str, row: Row, heading: str, separator: str) -> float:
    """Parse a number as spreadsheets format it, unless it could be read in two ways."""
    text = digits = text.strip()
    where = f"line {row.line}, column {heading!r},"
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and separator != ",":
        raise InputError(
            f"{where} holds {text!r}, whose comma could mark thousands or decimals. "
            "Save the numbers without thousands separators."
        )
    if grouped := re.fullmatch(r"[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*(\.\d+)?", text):
        digits = text.replace(grouped[1], "")
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        found = f"holds {text[:40]!r}, which is not a count" if text else "is empty, or the file is cut short"
        raise InputError(f"{where} {found}. Put a number in every field, and 0 where nothing was counted.")
    return number


def _is_number(text: str) -> bool:
    return NUMBER.fullmatch(text.strip()) is not None


def _has_numbers(row: Row) -> bool:
    return any(map(_is_number, row.fields[1:] or [])) or (len(row.fields) > 1 and _is_number(row.fields[0]))


def _filled(row: Row) -> int:
    return sum(bool(field.strip()) for field in row.fields)


def _is_text(column: tuple[str, ...]) -> bool:
    """Tell names and descriptions from counts, which a stray word or a gap must not hide."""
    words = sum(not _is_number(field) for field in column if field.casefold() not in MISSING)
    return words > 0 and words >= sum(map(_is_number, column))


def _counts_up(fields: list[str] | tuple[str, ...]) -> bool:
    return len(fields) > 2 and any(list(fields) == list(map(str, range(i, i + len(fields)))) for i in (0, 1))


def _heads_names(heading: str) -> bool:
    return any(pattern.fullmatch(plain(heading)) for pattern in (GENE_HEADING, CELL_HEADING, NEUTRAL_HEADING))


def _describes(heading: str) -> bool:
    name = plain(heading)
    return any(pattern.fullmatch(name) for pattern in (TOTAL, DESCRIPTION, BATCH.likely)) or name in (
        "celltype",
        "label",
    )
