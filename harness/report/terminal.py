"""The tables at the end of a run."""

import textwrap
from collections.abc import Collection

from harness.report.wording import Grid, footnotes, heading, ranking_grid, score_grid
from harness.results.results import Results

# A table of single scores that is wider than this and than the terminal is left to the report.
_NARROWEST = 100


def terminal_lines(results: Results, width: int, in_detail: Collection[str] = ()) -> list[str]:
    """Return each ranking and, if the methods `in_detail` are few, their scores beside the controls'."""
    lines = []
    for ranking in results.rankings:
        lines += [heading(ranking), "", *align(ranking_grid(ranking), text_columns=(1, -1)), ""]
        table = ranking.table
        is_control = table["implementation"] == "control"
        chosen = table["method"].isin(in_detail) & ~is_control
        scores = align(score_grid(ranking, list(table["method"][chosen | is_control])), text_columns=(0,))
        if chosen.any() and len(scores) > 1 and len(scores[0]) <= max(width, _NARROWEST):
            lines += [*scores, ""]
        lines += [*_wrapped(footnotes(ranking), width), ""]
    absent = sorted(
        {r.dataset for r in results.records if r.status == "unavailable" and "data" not in r.fingerprints}
        - {r.dataset for r in results.records if r.status != "unavailable"}
    )
    if absent:
        lines += _wrapped([f"Nothing could run on {', '.join(absent)}; add -rs to see why."], width)
    if results.studies:
        lines += _wrapped([f"Studies: {', '.join(f'{name}.csv' for name in results.studies)}."], width)
    return lines + _wrapped(results.notes, width)


def align(grid: Grid, text_columns: Collection[int] = ()) -> list[str]:
    """Return rows in columns, with numbers to the right and `text_columns` to the left."""
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    left = {column % len(widths) for column in text_columns}
    return [
        "  ".join(
            text.ljust(widths[i]) if i in left else text.rjust(widths[i]) for i, text in enumerate(row)
        ).rstrip()
        for row in grid
    ]


def _wrapped(notes: list[str], width: int) -> list[str]:
    options = {"subsequent_indent": "  ", "break_long_words": False, "break_on_hyphens": False}
    return [line for note in notes for line in textwrap.wrap(note, width, **options)]  # type: ignore[arg-type]
