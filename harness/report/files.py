"""Writes the reports of a run."""

from pathlib import Path

import pandas as pd

from harness.report.markdown import markdown
from harness.results.files import write_atomically
from harness.results.results import Results, tidy


def write_reports(results: Results, out: Path) -> None:
    """Write the rankings as CSV and Markdown, a row per case, and a table per study."""
    rankings = [ranking.table for ranking in results.rankings]
    tables = {
        "ranking": pd.concat(rankings, ignore_index=True)
        if rankings
        else pd.DataFrame(columns=["suite", "method", "rank"]),
        "cases": tidy(results.records),
        **{"scenarios": ranking.scenarios for ranking in results.rankings if ranking.scenarios is not None},
        **results.studies,
    }
    marks = {(r.method, r.suite): r.implementation for r in results.records}
    stand_ins = {r.scenario: r.about_data.get("stand_in") for r in results.records}
    for name, table in tables.items():
        if "method" in table and "implementation" not in table:
            suite = "denoising" if name == "scenarios" else "simulation"
            table = table.assign(implementation=[marks[method, suite] for method in table["method"]])
        if name == "scenarios":
            table = table.assign(stand_in=table["scenario"].map(stand_ins))
        write_atomically(out / f"{name}.csv", _csv(table))
    write_atomically(out / "ranking.md", markdown(results))


def _csv(table: pd.DataFrame) -> str:
    def as_text(value: object) -> object:
        # A spreadsheet would run such a cell as a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    text = table.select_dtypes(["object", "string"])
    return table.assign(**{column: text[column].map(as_text) for column in text}).to_csv(
        index=False, float_format="%.10g"
    )
