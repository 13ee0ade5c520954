"""`stream`: bit planes across a tile of windows, top plane first, with packed filters and exits by threshold."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dexgen.engines import POLICIES, Engine, InNpu
from dexgen.engines.array.shape import CODING, FILTERS, PIPELINE, Array, tile_option
from dexgen.npu.options import GROUPS, TILE
from dexgen.options import Integer

if TYPE_CHECKING:
    from dexgen.design import Design

ENGINE = Engine(
    "stream",
    "Bit-serial array: one plane a clock for several filters, with early exit",
    (
        Integer("groups", 48, 1, 128, "Groups of lanes."),
        Integer("lanes", 72, 2, 256, "Lanes in a group."),
        POLICIES,
        FILTERS,
        tile_option(16),
        CODING,
        PIPELINE,
    ),
    InNpu(1, (GROUPS, Integer("lanes", 64, 16, 128, "Lanes in a group."), POLICIES, TILE, CODING)),
)


def array_of(design: Design) -> Array:
    filters, tile = design.integer("filters"), design.integer("tile")
    return Array(
        design.groups,
        design.lanes,
        filters,
        tile,
        design.choice("coding"),
        design.policies,
        pipeline=design.integer("pipeline"),
    )
