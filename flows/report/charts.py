"""The geometry of charts. `charts.html` draws it, and escapes every name."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

WIDTH, HEIGHT = 520, 340
LEFT, RIGHT, TOP, BOTTOM = 62, WIDTH - 14, 14, HEIGHT - 46
_LOG_SPAN = 12  # An axis whose values span this ratio is logarithmic.


@dataclass(frozen=True)
class Axis:
    """Takes values to pixels from `start` to `end`, with some room beyond the outermost value."""

    title: str
    low: float
    high: float
    logarithmic: bool
    start: float
    end: float

    @classmethod
    def over(cls, title: str, values: Sequence[float], start: float, end: float, may_log: bool = True) -> Axis:
        least, most = min(values), max(values)
        if may_log and least > 0 and most / least >= _LOG_SPAN:
            room = (most / least) ** 0.07
            return cls(title, least / room, most * room, True, start, end)
        room = 0.08 * (most - least or abs(most) / 10 or 1)
        return cls(title, least - room, most + room, False, start, end)

    def __call__(self, value: float) -> float:
        low, high, at = (math.log(v) if self.logarithmic else v for v in (self.low, self.high, value))
        return round(self.start + (self.end - self.start) * (at - low) / (high - low), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.logarithmic:
            decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            values = [m * 10.0**decade for decade in decades for m in ((1, 2, 5) if len(decades) < 6 else (1,))]
        else:
            rough = (self.high - self.low) / 7
            step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
            values = [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [(self(value), f"{value:,.9g}") for value in values if self.low <= value <= self.high]


@dataclass(frozen=True)
class Mark:
    """A point of a scatter chart. `style` is its CSS classes, and `tip` shows under the pointer."""

    x: float
    y: float
    style: str
    tip: str
    label: str = ""


def _with_limit(values: list[float], limit: float | None, only_near: bool) -> list[float]:
    if limit is None or (only_near and not min(values) / 2 <= limit <= 2 * max(values)):
        return values
    return [*values, limit]


def scatter(
    marks: Sequence[Mark],
    titles: tuple[str, str],
    line: Iterable[tuple[float, float]] = (),
    limits: tuple[float | None, float | None] = (None, None),
    may_log: bool = True,
) -> dict[str, Any]:
    """`line` joins some of the points, and `limits` are drawn across the chart if they are near the marks.

    Without `may_log` the axes are linear, and always reach their limits.
    """
    x = Axis.over(titles[0], _with_limit([mark.x for mark in marks], limits[0], may_log), LEFT, RIGHT, may_log)
    y = Axis.over(titles[1], _with_limit([mark.y for mark in marks], limits[1], may_log), BOTTOM, TOP, may_log)
    placed: list[dict[str, Any]] = []
    for mark in reversed(marks):  # The last is on top, and has first claim on the room for a label.
        px, py = x(mark.x), y(mark.y)
        crowded = mark.label and any(o["label"] and abs(o["x"] - px) < 18 and abs(o["y"] - py) < 12 for o in placed)
        placed.append({**vars(mark), "x": px, "y": py, "label": "" if crowded else mark.label})
    rules = [
        axis(limit) if limit is not None and axis.low < limit < axis.high else None
        for axis, limit in zip((x, y), limits, strict=True)
    ]
    points = " ".join(f"{x(a)},{y(b)}" for a, b in line)
    return {"x": x, "y": y, "marks": placed[::-1], "line": points, "rules": rules}


def stack(parts: Mapping[str, float], whole: float) -> list[dict[str, Any]]:
    """The pieces of one bar, in percent of `whole`."""
    pieces, at = [], 0.0
    for name, value in parts.items():
        if value > 0:
            pieces.append({"name": name, "at": round(at, 3), "size": round(size := 100 * value / whole, 3)})
            at += size
    return pieces
