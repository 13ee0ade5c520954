"""Cell area of a hierarchical netlist, by module and by class of cell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import Any

from dexgen.flows.asic.mapping import Modules
from dexgen.flows.asic.roles import Roles


def area_report(modules: Modules, top: str, roles: Roles, macros: Collection[str]) -> dict[str, Any]:
    """A module's row counts its own cells in all its instances, so the rows add up to the whole."""
    copies = Counter({top: 1})
    by_module: dict[str, dict[str, float]] = {}
    by_class: dict[str, dict[str, float]] = {}
    for name in reversed(modules):
        own = by_module[name] = {"instances": copies[name], "cells": 0, "area_um2": 0.0}
        for kind, count in Counter(cell["type"] for cell in modules[name]["cells"].values()).items():
            if kind in modules or kind in macros:
                copies[kind] += count * copies[name]
                continue
            cell = roles.library.cells[kind]
            for row in (own, by_class.setdefault(roles.class_of(cell), {"cells": 0, "area_um2": 0.0})):
                row["cells"] += count * copies[name]
                row["area_um2"] = round(row["area_um2"] + count * copies[name] * cell.area_um2, 3)

    def largest_first(rows: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        return dict(sorted(rows.items(), key=lambda item: -item[1]["area_um2"]))

    return {
        "area_um2": round(sum(row["area_um2"] for row in by_class.values()), 3),
        "cells": sum(row["cells"] for row in by_class.values()),
        "area_by_module": largest_first(by_module),
        "area_by_class": largest_first(by_class),
    }
