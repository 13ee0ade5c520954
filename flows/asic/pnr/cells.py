"""The placed cells of a layout."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dexgen.flows.asic.liberty import Library
from dexgen.flows.asic.roles import Roles


class Placed(NamedTuple):
    """A cell's hierarchical name, its kind in the library, and its corners in µm."""

    name: str
    kind: str
    left: float
    bottom: float
    right: float
    top: float

    @property
    def area_um2(self) -> float:
        return (self.right - self.left) * (self.top - self.bottom)

    @property
    def is_clock_buffer(self) -> bool:
        """By the names that OpenROAD's clock-tree synthesis gives its buffers."""
        return "clkbuf" in self.name or "delaybuf" in self.name


def read_cells(table: Path) -> list[Placed]:
    rows = (line.split() for line in table.read_text().splitlines())
    return [Placed(name, kind, *map(float, corners)) for name, kind, *corners in rows]


def area_figures(placed_cells: Sequence[Placed], library: Library, macros: Collection[str] = ()) -> dict[str, Any]:
    """The area of the cells but for fillers, in the classes of `synth` and those that layout adds; and of `macros`."""
    roles, cells = Roles(library), [placed for placed in placed_cells if placed.kind not in macros]
    memory_um2 = sum(placed.area_um2 for placed in placed_cells if placed.kind in macros)

    def class_of(placed: Placed) -> str:
        cell = library.cells.get(placed.kind)
        if not cell or not cell.outputs:
            return "antenna diode" if cell and cell.inputs else "well tap"
        return "clock buffer" if placed.is_clock_buffer else roles.class_of(cell)

    classes = [class_of(placed) for placed in cells]
    areas = dict.fromkeys(classes, 0.0)
    for name, placed in zip(classes, cells, strict=True):
        areas[name] += placed.area_um2
    counts = Counter(classes)
    largest_first = sorted(areas, key=lambda name: -areas[name])
    return {
        "area_um2": round(sum(areas.values()), 3),
        "memory_area_um2": round(memory_um2, 3),
        "total_area_um2": round(sum(areas.values()) + memory_um2, 3),
        "cells": len(cells),
        "area_by_class": {name: {"cells": counts[name], "area_um2": round(areas[name], 3)} for name in largest_first},
    }
