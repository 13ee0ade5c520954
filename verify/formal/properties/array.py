"""The promises of the array behind `stream` and `parallel`."""

from __future__ import annotations

from collections.abc import Iterator

from dexgen.blocks.array.shape import Array
from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.verify.formal.harness import Property, body
from dexgen.verify.formal.properties.handshake import results_are_held

_DATAPATH = ("array_plane_adder_*", "array_taps", "array_tile_*", "array_weights_*", "dexgen_lazy_register_*")


def array_properties(design: Design, array: Array) -> Iterator[Property]:
    top = top_module(design)
    last_step = "cfg_last_step" if "cfg_last_step" in top.ports else "0"
    yield Property(
        "back-pressure",
        "under any stalls each window gives exactly one result, without fail",
        top,
        body("array_results.v", last_step=last_step, tile=array.tile, latency=array.latency),
        [*_DATAPATH, "array_accumulator_*_to_*", "dexgen_weight_row_*"],
    )
    yield results_are_held(design, _DATAPATH)
