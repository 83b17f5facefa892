"""SimBench's studies: cost against cells, score against cells and protocols, and the measures' agreement."""

import math
from collections.abc import Callable, Sequence
from statistics import median

import pandas as pd

from harness.report.figures.axes import Plane, Rows, Scale
from harness.report.figures.canvas import (
    CATEGORIES,
    DARK_TO_LIGHT,
    GREY,
    INK,
    MUTED,
    ORANGE,
    SHAPES,
    VERMILION,
    shorten,
    text_width,
)
from harness.report.figures.figure import Figure, colour_key, key
from harness.report.figures.marks import caveats, data_label, failure, grouped, label, labels
from harness.results.record import Record

_LINE_HEIGHT = 14

Measure = Callable[[Record], float | None]


def costs(records: list[Record]) -> Figure:
    """Draw time and memory against cells, for the timed records of one dataset."""
    measures: dict[str, Measure] = {
        "Seconds to fit and simulate": lambda record: record.total_seconds,
        "Peak resident memory, MiB": lambda record: record.peak_rss_mib,
        "Peak of allocations (memray), MiB": lambda record: record.memray_peak_mib,
    }
    panels = [
        _lines(records, title, measure, log=True)
        for title, measure in measures.items()
        if any(record.status == "ok" and measure(record) for record in records)
    ]
    notes = ["Points are medians over repeats, and both axes are logarithmic.", *caveats(records)]
    title = f"Time and memory against cells, on {_data_name(records[0])}"
    return Figure(f"scalability-{records[0].dataset}", title, panels, _line_legend(), notes)


def cell_number(records: list[Record]) -> Figure:
    """Draw the mean property score against the number of cells, for one dataset."""
    panel = _lines(records, "Mean property score", _mean_score, log=False)
    notes = [
        "Scores depend on the sample's size, so compare a line with the controls at the same size.",
        *caveats(records),
    ]
    title = f"Scores against the number of cells, on {_data_name(records[0])}"
    return Figure(f"cell-number-{records[0].dataset}", title, [panel], _line_legend(), notes)


def protocols(table: pd.DataFrame, records: list[Record]) -> Figure:
    """Draw each method's mean property score under each protocol, with a panel per dataset."""
    names = labels(records)
    failed = {(r.dataset, r.about_data.get("protocol"), r.method) for r in records if r.failed}
    panels = []
    for dataset, scores in table.groupby("dataset"):
        wide = scores.pivot(index="method", columns="protocol", values="score")
        wide = wide.loc[wide.mean(axis=1).sort_values(ascending=False, kind="stable").index]
        rows = Rows([names[m] for m in wide.index], 400, top=26 + 18 * wide.shape[1], bottom=44)
        rows.title(dataset)
        scale = Scale(0, 1, rows.left + 6, rows.width - 14)
        rows.axis(scale, "mean property score")
        for column, protocol in enumerate(wide):
            shape, colour = _style(column)
            rows.place(0, 20 + 18 * column, key(protocol, shape, colour))
            for (method, score), y in zip(wide[protocol].items(), rows.ys, strict=True):
                if (dataset, protocol, method) in failed:
                    rows.marker(scale(score), y, "cross", colour, f"{protocol}: failed")
                elif pd.notna(score):
                    rows.marker(scale(score), y, shape, colour, f"{protocol}: {score:.3f}")
        panels.append(rows)
    legend = [key("failed, which counts as 0", "cross", INK)] * bool(failed)
    return Figure("protocols", "One tissue under several protocols", panels, legend, caveats(records))


def measures(table: pd.DataFrame, records: list[Record]) -> Figure:
    """Draw the correlations between the measures of similarity."""
    names, step = list(table["measure"]), 44
    longest = max(map(text_width, names))
    rows = Rows(names, step * len(names) + 0.65 * longest, top=0.77 * longest + 16, step=28, bottom=4)
    shades = (ORANGE, *DARK_TO_LIGHT[::-1])
    for column, name in enumerate(names):
        x = rows.left + step * column
        rows.slanted(x + step / 2, rows.top - 6, name)
        for value, y in zip(table[name], rows.ys, strict=True):
            if pd.notna(value):
                shade = shades[min(max(math.floor(5 * value) + 1, 0), 5)]
                rows.rect(x + 1, y - 13, step - 2, 26, shade)
                rows.text(x + step / 2, y, f"{value:.2f}", "middle", fill="#fff" if value >= 0.6 else INK)
    legend = [colour_key("Spearman's correlation", shades, ["0", "0.2", "0.4", "0.6", "0.8"])]
    notes = [
        "Over simulators, datasets and properties, without controls and failed cases.",
        *caveats(records, names_methods=False),
    ]
    return Figure("measures", "Agreement between measures of similarity", [rows], legend, notes)


def _data_name(record: Record) -> str:
    return "synthetic cells" if record.dataset == "synthetic" else data_label(record)


def _mean_score(record: Record) -> float | None:
    return sum(record.scores.values()) / len(record.scores) if record.scores else None


def _style(index: int) -> tuple[str, str]:
    """Return a shape and a colour; no pair recurs among the first 35."""
    return SHAPES[index % len(SHAPES)], CATEGORIES[index % len(CATEGORIES)]


def _line_legend() -> list:
    return [
        key("control (dashed)", "circle", GREY, hollow=True),
        key("failed or reached a limit at that size", "cross", VERMILION),
    ]


def _lines(records: list[Record], title: str, measure: Measure, log: bool) -> Plane:
    """Draw a line for each method, named at its end. A size at which any repeat failed has no point."""
    by_method = grouped(records, "method")
    points: dict[str, list[tuple[float, float]]] = {method: [] for method in by_method}
    failures = []
    for method, own in by_method.items():
        for runs in grouped(own, "scenario").values():
            cells = runs[0].about_data.get("cells")
            values = [v for run in runs if (v := measure(run)) is not None and (v > 0 or not log)]
            if cells and failure(runs):
                failures.append((method, cells, f"{method} at {cells:,} cells: {failure(runs)}"))
            elif cells and values:
                points[method].append((cells, median(values)))
    drawn = {method: sorted(line) for method, line in points.items() if line}
    failing = {method for method, _, _ in failures}
    names = {m: shorten(label(own[0]), 150) for m, own in by_method.items() if m in drawn or m in failing}
    plane = Plane(
        [x for line in drawn.values() for x, _ in line] + [cells for _, cells, _ in failures],
        [y for line in drawn.values() for _, y in line] + ([] if log else [1.0]),
        ("cells", title),
        (330, max(280, _LINE_HEIGHT * len(names))),
        margin=max(map(text_width, names.values()), default=0) + 44,
        log=(True, log),
    )
    ends = {m: plane.y(drawn[m][-1][1]) if m in drawn else plane.y.start for m in names}
    order = sorted(ends, key=lambda method: ends[method])
    heights = dict(zip(order, _spread([ends[m] for m in order], plane.y.start), strict=True))
    for index, (method, name) in enumerate(names.items()):
        is_control = by_method[method][0].is_control
        shape, colour = ("circle", GREY) if is_control else _style(index)
        pixels = [(plane.x(x), plane.y(y)) for x, y in drawn.get(method, ())]
        if pixels:
            outline = "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in pixels)
            dashes = "4 3" if is_control else "none"
            plane.add(
                "path", d=outline, fill="none", stroke=colour, stroke_width=1.5, stroke_dasharray=dashes
            )
            plane.line(*pixels[-1], plane.x.end + 20, heights[method], GREY, stroke_dasharray="1 3")
        for (x, y), (cells, value) in zip(pixels, drawn.get(method, ()), strict=True):
            plane.add("circle", tip=f"{name} at {cells:,} cells: {value:.3g}", cx=x, cy=y, r=2.2, fill=colour)
        for x, y in [*pixels[-1:], (plane.x.end + 26, heights[method])]:
            plane.marker(x, y, shape, colour, hollow=is_control)
        plane.text(plane.x.end + 36, heights[method], name, fill=MUTED if is_control else INK)
    for method, cells, tip in failures:
        # On the way from the line's end to its name, so that it is clear whose it is.
        start = (plane.x(drawn[method][-1][0]), ends[method]) if method in drawn else (0, heights[method])
        share = max((plane.x(cells) - start[0]) / (plane.x.end + 20 - start[0]), 0)
        plane.marker(plane.x(cells), start[1] + share * (heights[method] - start[1]), "cross", VERMILION, tip)
    return plane


def _spread(wanted: Sequence[float], foot: float) -> list[float]:
    """Move ascending heights apart until lines of text fit, and keep them above `foot`."""
    heights = list(wanted)
    for index in range(1, len(heights)):
        heights[index] = max(heights[index], heights[index - 1] + _LINE_HEIGHT)
    return [min(y, foot - _LINE_HEIGHT * (len(heights) - 1 - index)) for index, y in enumerate(heights)]
