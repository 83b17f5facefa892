"""A surface that collects SVG shapes, and the colours that all figures share."""

import re
import unicodedata
from functools import cache
from html import escape

INK, MUTED, GREY, RULE, WASH = "#1d2733", "#5b6675", "#9aa4b1", "#dde2e8", "#f3f5f8"
# Okabe and Ito's colours, which colour-blind readers tell apart, without their yellow.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
CATEGORIES = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", VERMILION, "#222222")
DARK_TO_LIGHT = ("#0b3c68", "#1f6fae", "#6aaad6", "#b5d4ea", "#e6f0f8")

FONT_SIZE = 12
_SHAPES = {
    "square": "m-3.6 -3.6h7.2v7.2h-7.2z",
    "diamond": "m0 -5l5 5l-5 5l-5 -5z",
    "triangle": "m0 -5l5 8.5h-10z",
    "down": "m0 5l5 -8.5h-10z",
    "circle": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
    "cross": "m-3.5 -3.5l7 7m0 -7l-7 7",
}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Canvas:
    """Shapes in pixels from the top left. Keywords become attributes, with ``-`` for ``_``."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = round(width), round(height)
        self._shapes: list[str] = []

    def add(self, tag: str, content: str = "", tip: str = "", **attributes: object) -> None:
        """Add an element. `content` is markup; `tip` is text, shown on hovering."""
        written = "".join(
            f' {name.replace("_", "-")}="{_attribute(value)}"' for name, value in attributes.items()
        )
        content += f"<title>{_text(tip)}</title>" if tip else ""
        self._shapes.append(f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>")

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: str | float) -> None:
        """Write one line, centred on `y`."""
        style |= {"text_anchor": anchor} if anchor != "start" else {}
        self.add("text", _text(text), "", x=x, y=y + 4, **style)

    def slanted(self, x: float, y: float, text: str) -> None:
        """Write a column's heading, rising to the right from its foot."""
        self.add("text", _text(text), transform=f"translate({x + 2:.1f} {y:.1f}) rotate(-50)")

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **style: object) -> None:
        self.add("path", "", "", d=f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}", stroke=stroke, **style)

    def rect(self, x: float, y: float, width: float, height: float, fill: str, tip: str = "") -> None:
        self.add("rect", tip=tip, x=x, y=y, width=width, height=height, fill=fill)

    def dot(self, x: float, y: float, score: float, fill: str, tip: str = "") -> None:
        """Draw a circle whose area is a score from 0 to 1."""
        radius = max(10 * min(max(score, 0), 1) ** 0.5, 1.2)
        self.add("circle", tip=tip, cx=x, cy=y, r=radius, fill=fill, stroke=MUTED, stroke_width=0.5)

    def marker(
        self, x: float, y: float, shape: str, colour: str, tip: str = "", *, hollow: bool = False
    ) -> None:
        fill = "#fff" if hollow else colour
        outline = f"M{x:.1f} {y:.1f}{_SHAPES[shape]}"
        self.add("path", tip=tip, d=outline, fill=fill, stroke=colour, stroke_width=1.5)

    def place(self, x: float, y: float, other: "Canvas") -> None:
        self.add("g", "".join(other._shapes), transform=f"translate({x:.1f} {y:.1f})")

    def svg(self) -> str:
        """Return the ``svg`` element."""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" font-family="Helvetica, Arial, sans-serif" '
            f'font-size="{FONT_SIZE}" fill="{INK}">{"".join(self._shapes)}</svg>'
        )


def series_style(index: int) -> tuple[str, str]:
    """Return a marker's shape and colour; no pair recurs among the first 35."""
    shapes = ("circle", "square", "triangle", "diamond", "down")
    return shapes[index % len(shapes)], CATEGORIES[index % len(CATEGORIES)]


@cache
def text_width(text: str) -> float:
    """Estimate the width of a line, erring on the wide side."""

    def ems(letter: str) -> float:
        if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.0
        return 0.34 if letter in "ijlft \u00a0.,:;()|'" else 0.74 if letter.isupper() else 0.6

    return FONT_SIZE * sum(map(ems, text))


def shorten(text: str, width: float) -> str:
    """Cut the middle out of a text that is too wide, since its end often holds a mark."""
    kept, short = len(text) // 2, text
    while text_width(short) > width and kept > 1:
        kept -= 1
        short = f"{text[:kept]}…{text[-kept:]}"
    return short


def wrap(text: str, width: float) -> list[str]:
    """Break a text into lines at its spaces."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and text_width(lines[-1]) + text_width(f" {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(shorten(word, width))
    return lines


def _text(text: str) -> str:
    return escape(_NOT_XML.sub(" ", text), quote=False)


def _attribute(value: object) -> str:
    return f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else escape(str(value))
