"""A figure: panels and a legend, which the page lets flow and a file lays out."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.report.figures.canvas import MUTED, Canvas, shorten, text_width, wrap

_GAP = 16
_WIDEST_FILE = 1150


@dataclass
class Figure:
    """One figure.

    Attributes
    ----------
    name
        Unique in a report; the file's name is made from it.
    notes
        How to read it, and what must be known before quoting it.
    """

    name: str
    title: str
    panels: Sequence[Canvas]
    legend: Sequence[Canvas]
    notes: Sequence[str]

    @property
    def file(self) -> str:
        """Its path in the report's folder."""
        safe = re.sub(r"[^a-z0-9_-]+", "-", self.name.lower())[:80]
        digest = hashlib.sha256(self.name.encode()).hexdigest()[:8]
        return f"figures/{safe}.svg" if safe == self.name else f"figures/{safe}-{digest}.svg"

    def standalone(self) -> str:
        """Return an SVG file that explains itself."""
        panels = flow(self.panels, _WIDEST_FILE, _GAP)
        width = max(panels.width, 480)
        title, notes = wrap(self.title, width / 1.3), wrap(" ".join(self.notes), width)
        legend = flow(self.legend, width, 4)
        top = _GAP + 20 * len(title) + 8
        foot = top + panels.height + 8 + legend.height + _GAP
        sheet = Canvas(width + 2 * _GAP, foot + 16 * len(notes) + _GAP)
        sheet.rect(0, 0, sheet.width, sheet.height, "#fff")
        for row, line in enumerate(title):
            sheet.text(_GAP, _GAP + 8 + 20 * row, line, font_size=14, font_weight="bold")
        sheet.place(_GAP, top, panels)
        sheet.place(_GAP, top + panels.height + 8, legend)
        for row, line in enumerate(notes):
            sheet.text(_GAP, foot + 16 * row, line, fill=MUTED)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{sheet.svg()}\n'


def flow(canvases: Sequence[Canvas], width: float, gap: float) -> Canvas:
    """Set canvases side by side, starting a new row where `width` is used up."""
    whole = Canvas(0, 0)
    x = y = 0.0
    for canvas in canvases:
        if x and x + canvas.width > width:
            x, y = 0, whole.height + gap
        whole.place(x, y, canvas)
        whole.width = max(whole.width, round(x + canvas.width))
        whole.height = max(whole.height, round(y + canvas.height))
        x += canvas.width + gap
    return whole


def key(text: str, shape: str, colour: str, *, hollow: bool = False) -> Canvas:
    """Return a legend's entry for a marker."""
    text = shorten(text, 290)
    entry = Canvas(text_width(text) + 26, 20)
    entry.marker(8, 10, shape, colour, hollow=hollow)
    entry.text(19, 10, text)
    return entry


def size_key() -> Canvas:
    """Return the legend of :meth:`Canvas.dot`'s areas."""
    entry = Canvas(190, 56)
    entry.text(0, 8, "Score", font_weight="bold")
    for column, score in enumerate((0.1, 0.25, 0.5, 0.75, 1)):
        entry.dot(12 + 36 * column, 28, score, "#fff")
        entry.text(12 + 36 * column, 48, f"{score:g}", "middle", font_size=11)
    return entry


def colour_key(title: str, colours: Sequence[str], labels: Sequence[str]) -> Canvas:
    """Return a strip of colours, labelled below each or, given one label fewer, between them."""
    step = 42
    entry = Canvas(max(step * len(colours), 1.1 * text_width(title)) + 20, 56)
    entry.text(0, 8, title, font_weight="bold")
    for column, colour in enumerate(colours):
        entry.rect(step * column, 22, step, 12, colour)
    first = 0.5 if len(labels) == len(colours) else 1
    for column, label in enumerate(labels):
        entry.text(step * (first + column), 48, label, "middle", font_size=11)
    return entry
