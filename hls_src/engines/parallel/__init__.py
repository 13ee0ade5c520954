"""`parallel`: the bit-parallel INT8 baseline, with the same trees, storage, gating and packing as `stream`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from dexgen.codes import PLANES
from dexgen.engines import Engine, InNpu
from dexgen.engines.array.shape import CODING, FILTERS, MULTIPLIERS, PIPELINE, Array, tile_option
from dexgen.npu.options import GROUPS, TILE
from dexgen.options import Integer, Subset

if TYPE_CHECKING:
    from dexgen.design import Design

_POLICIES = Subset(
    "policies", ("skip",), ("skip",), "skip, which drops low activation bits and takes no logic, or none."
)
_CODING = replace(CODING, words=(*CODING.words, MULTIPLIERS))

ENGINE = Engine(
    "parallel",
    "Bit-parallel weight-stationary INT8 array: the baseline",
    (
        Integer("groups", 6, 1, 128, "Groups of lanes."),
        Integer("lanes", 72, 2, 128, "Lanes in a group."),
        _POLICIES,
        FILTERS,
        tile_option(32),
        _CODING,
        PIPELINE,
        Integer("banks", 8, 1, 8, "Weights stored in each lane; a long filter takes a clock for each that it fills."),
    ),
    InNpu(PLANES, (GROUPS, Integer("lanes", 8, 2, 16, "Lanes in a group."), _POLICIES, TILE, _CODING)),
)


def array_of(design: Design) -> Array:
    filters, tile, banks = design.integer("filters"), design.integer("tile"), design.integer("banks")
    return Array(
        design.groups,
        design.lanes,
        filters,
        tile,
        design.choice("coding"),
        design.policies,
        PLANES,
        banks,
        design.integer("pipeline"),
    )
