"""Numbers as people read them, and the columns that a sweep's tables show."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_PREFIXES = (("", 1.0), ("m", 1e-3), ("µ", 1e-6), ("n", 1e-9), ("p", 1e-12), ("f", 1e-15))
_UNITS = {
    **{base: [(f"{prefix}{base}", size) for prefix, size in _PREFIXES] for base in ("s", "J", "W")},
    "µm²": [("mm²", 1e6), ("µm²", 1.0)],
    "B": [("MiB", 2.0**20), ("KiB", 2.0**10), ("B", 1.0)],
    "count": [("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0)],
}


def unit_for(values: Iterable[float], base: str) -> tuple[str, float]:
    """The unit that suits the largest of `values`, and its size in `base`."""
    largest, units = max(map(abs, values), default=0), _UNITS.get(base, [(base, 1.0)])
    least = 0.1 if base == "µm²" else 1
    return next((unit for unit in units if largest >= least * unit[1]), units[-1])


def digits(value: float, significant: int = 4) -> str:
    """With thousands marked, and never in an exponent."""
    exponent = int(f"{value:.{significant - 1}e}".partition("e")[2])
    return f"{value:,.{max(0, significant - 1 - exponent)}f}" if value else "0"


def quantity(value: float, base: str) -> str:
    unit, size = unit_for([value], base)
    return f"{digits(value / size, 3) if unit not in ('', 'B') else f'{value:,.0f}'} {unit}".strip()


@dataclass(frozen=True)
class Column:
    """One figure of a sweep's rows, in one unit. `places` fixes its decimals."""

    key: str
    name: str
    unit: str
    size: float
    places: int | None = None

    @property
    def heading(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name

    def text(self, row: Mapping[str, Any]) -> str:
        if (value := row.get(self.key)) is None:
            return ""
        return digits(value / self.size) if self.places is None else f"{value / self.size:,.{self.places}f}"


_COLUMNS = {
    "area_um2": ("area", "µm²", None),
    "total_area_um2": ("total area", "µm²", None),
    "critical_path_ns": ("critical path", "ns", 3),
    "peak_gmac_s": ("peak throughput", "GMAC/s", None),
    "cycles": ("cycles", "count", None),
    "latency_s": ("latency", "s", None),
    "energy_j": ("energy", "J", None),
    "power_w": ("power", "W", None),
    "accuracy": ("accuracy", "%", 2),
    "accuracy_loss": ("accuracy lost", "points", 2),
}


def column(key: str, rows: Sequence[Mapping[str, Any]]) -> Column:
    name, base, places = _COLUMNS[key]
    if any(row.get("labelled") is False for row in rows):
        name = name.replace("accuracy", "agreement")
    return Column(key, name, *unit_for((row.get(key) or 0 for row in rows), base), places)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    scored = ("latency_s", "energy_j", "accuracy") if "latency_s" in rows[0] else ("peak_gmac_s",)
    return [column(key, rows) for key in (area_key(rows), "critical_path_ns", *scored)]


def screened_columns(rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    """Of a sweep of NPUs."""
    return [column(key, rows) for key in ("total_area_um2", "latency_s", "energy_j")]


def area_key(rows: Sequence[Mapping[str, Any]]) -> str:
    return "total_area_um2" if all("total_area_um2" in row for row in rows) else "area_um2"
