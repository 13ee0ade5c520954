"""How each memory of a design is built on a platform: from its macros, from cells, or as a box with stated figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dexgen.errors import BadInput
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.macros import CONSTANTS, LIBERTY, Macro, from_constants
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.tiling import Column, Tiling, tile, wrapper
from dexgen.generated import Generated
from dexgen.memories import Memory

CELLS = "cells"
MAX_CELL_BITS = 16_384
"""Of a memory that is built from cells because the platform's macros have other ports."""
_MULTIPLEXER_FLIP_FLOPS = 0.4  # A multiplexer's area, in flip-flops. A stored bit has one to write and one to read.


@dataclass(frozen=True)
class Implementation:
    """One memory module. `source` is "macros", "constants" or "cells", and `tiling` is None for the last."""

    memory: Memory
    source: str
    tiling: Tiling | None = None

    @property
    def macros(self) -> list[Macro]:
        return self.tiling.macros if self.tiling else []

    def figures(self) -> dict[str, float]:
        """Of one instance, and for the energies, of one whole word. What is built from cells is counted with those."""
        return {
            "area_um2": sum(macro.area_um2 for macro in self.macros),
            **{name: self.tiling.access_j(name) if self.tiling else 0.0 for name in ("read_j", "write_j")},
            "leakage_w": sum(macro.leakage_w for macro in self.macros),
        }


def implementations(generated: Generated, platform: Platform) -> dict[str, Implementation]:
    """How each memory module is built. Raises `BadInput` if a macro that is chosen lacks one of the corners."""
    return {name: _implement(name, memory, platform) for name, memory in generated.memories.items()}


def implement(memory: Memory, macros: Sequence[Macro], flip_flop_um2: float) -> Implementation | None:
    """From `macros`, or from cells if that is smaller. None if no macro has its ports and it is too large for cells."""
    tiling = tile(memory, macros, _MULTIPLEXER_FLIP_FLOPS * flip_flop_um2)
    if tiling and tiling.cost_um2 < memory.bits * flip_flop_um2 * (1 + 2 * _MULTIPLEXER_FLIP_FLOPS):
        return Implementation(memory, LIBERTY, tiling)
    small = memory.bits <= MAX_CELL_BITS if macros else memory.is_tiny
    return Implementation(memory, CELLS) if small or (tiling and tiling.columns) else None


def _implement(name: str, memory: Memory, platform: Platform) -> Implementation:
    cells = read_liberty(platform.usable).cells.values() if platform.macros else ()
    flip_flop_um2 = min((cell.area_um2 for cell in cells if cell.kind == "ff"), default=0.0)
    if not (built := implement(memory, list(platform.macros.values()), flip_flop_um2)):
        box = from_constants(name, memory, platform.memory_constants, platform.corners)
        return Implementation(memory, CONSTANTS, Tiling(memory, 1, (Column(memory.width, (box,)),), box.area_um2))
    for macro in built.macros:
        if lacking := [corner for corner in platform.corners if corner not in macro.liberty]:
            raise BadInput(f"the platform {platform.name} has no Liberty of {macro.name} at the corner {lacking[0]}")
    return built


def macros_of(built: Mapping[str, Implementation]) -> dict[str, Macro]:
    """The macros that a netlist with these memories holds, by name."""
    return {macro.name: macro for each in built.values() for macro in each.macros}


def wrappers(built: Mapping[str, Implementation]) -> dict[str, str]:
    """Verilog for the memories that are made of real macros, by file name."""
    return {f"{name}.v": wrapper(name, it.tiling) for name, it in built.items() if it.tiling and it.source == LIBERTY}


def memory_report(generated: Generated, built: Mapping[str, Implementation], cells_um2: float) -> dict[str, Any]:
    """The totals, and a row for each memory module. A row's `bits`, area and leakage are of all its instances."""
    counts, rows = generated.instance_counts(), dict[str, dict[str, Any]]()
    for name, each in built.items():
        memory, figures = each.memory, each.figures()
        rows[name] = {
            "instances": counts[name],
            "words": memory.words,
            "width": memory.width,
            "bits": counts[name] * memory.bits,
            "source": each.source,
            "macros": each.tiling.counts() if each.tiling and each.source == LIBERTY else {},
            **figures,
            "area_um2": round(counts[name] * figures["area_um2"], 3),
            "leakage_w": counts[name] * figures["leakage_w"],
        }
    area_um2 = round(sum(row["area_um2"] for row in rows.values()), 3)
    return {
        "memory_bits": sum(row["bits"] for row in rows.values()),
        "memory_area_um2": area_um2,
        "total_area_um2": round(cells_um2 + area_um2, 3),
        **({"memories": rows} if rows else {}),
    }
