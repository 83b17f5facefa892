"""Scales, their ticks, and the two frames that figures are drawn in: named rows, and x against y."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.report.figures.canvas import INK, MUTED, WASH, Canvas, shorten, text_width

_LONGEST_NAME = 230


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float, log: bool = False) -> "Scale":
        """Span the values with a little room to spare."""
        spread = [math.log10(value) if log else value for value in values] or [0.0, 1.0]
        low, high = min(spread), max(spread)
        room = 0.05 * (high - low if high - low > 1e-9 else abs(high) or 1)
        low, high = low - room, high + room
        return cls(10**low, 10**high, start, end, log) if log else cls(low, high, start, end)

    def __call__(self, value: float) -> float:
        if self.log:
            share = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the pixels and texts of round values, as many as have room."""
        most = max(int(abs(self.end - self.start) / 44), 4)
        return [(self(value), _tick_text(value)) for value in self._round_values(most)]

    def _round_values(self, most: int) -> list[float]:
        if self.log and self.high > 5 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            for factors in ((1, 2, 5), (1, 3), (1,)):
                values = [v for p in powers for f in factors if self.low <= (v := f * 10.0**p) <= self.high]
                if len(values) <= most:
                    break
            return values[:: math.ceil(len(values) / most)]
        least = (self.high - self.low) / most
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(factor * unit for factor in (1, 2, 2.5, 5, 10) if factor * unit >= least)
        return [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


def _tick_text(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}".replace("-", "−")


class Rows(Canvas):
    """A row for each name, after its place if any are given, with `width` pixels to draw in from `left`."""

    def __init__(
        self,
        names: Sequence[str],
        width: float,
        *,
        top: float = 24,
        step: float = 18,
        bottom: float = 26,
        places: Sequence[str] = (),
    ) -> None:
        shown = [shorten(name, _LONGEST_NAME) for name in names]
        indent = max(map(text_width, places)) + 12 if any(places) else 4
        self.left = indent + max(map(text_width, shown), default=0) + 8
        self.top, self.foot = top, top + step * len(names)
        self.ys = [top + step * (row + 0.5) for row in range(len(names))]
        super().__init__(self.left + width, self.foot + bottom)
        for row, (name, y) in enumerate(zip(shown, self.ys, strict=True)):
            if row % 2 == 0:
                self.rect(0, y - step / 2, self.width, step, WASH)
            self.text(indent, y, name, fill=MUTED if name.endswith("(control)") else INK)
        for place, y in zip(places, self.ys, strict=False):
            self.text(indent - 8, y, place, "end", fill=MUTED)

    def title(self, text: str) -> None:
        self.text(4, 10, shorten(text, 0.92 * self.width), font_weight="bold")

    def axis(self, scale: Scale, label: str = "") -> None:
        """Rule the rows at the scale's ticks."""
        _x_axis(self, scale, self.top, self.foot, label)


class Plane(Canvas):
    """A plot of y against x, with `margin` pixels free on its right."""

    def __init__(
        self,
        xs: Iterable[float],
        ys: Iterable[float],
        labels: tuple[str, str],
        size: tuple[float, float],
        *,
        margin: float = 16,
        log: tuple[bool, bool] = (False, False),
    ) -> None:
        left, top = 46, 28
        right, foot = left + size[0], top + size[1]
        super().__init__(right + margin, foot + 44)
        self.x, self.y = Scale.around(xs, left, right, log[0]), Scale.around(ys, foot, top, log[1])
        self.text(4, 10, labels[1], font_weight="bold")
        for y, text in self.y.ticks():
            self.line(left, y, right, y)
            self.text(left - 6, y, text, "end", fill=MUTED, font_size=11)
        _x_axis(self, self.x, top, foot, labels[0])


def _x_axis(canvas: Canvas, scale: Scale, top: float, foot: float, label: str) -> None:
    for x, text in scale.ticks():
        canvas.line(x, top, x, foot + 3)
        canvas.text(x, foot + 12, text, "middle", fill=MUTED, font_size=11)
    if label:
        canvas.text((scale.start + scale.end) / 2, foot + 31, label, "middle", fill=MUTED)
