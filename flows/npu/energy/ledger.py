"""The logic's energy and the small memories' accesses, added up by layer."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.netlist import FlatNetlist
from dexgen.flows.asic.power.energy import Item, Meter, Tariff
from dexgen.flows.asic.power.survey import Measured
from dexgen.flows.npu.energy.events import Floats

BLOCKS = {
    "weights": ("npu_weights", "npu_weight_loader"),
    "operands": ("npu_beat_assembler", "npu_operands"),
    "lanes": ("npu_lanes",),
    "tile": ("npu_tile",),
    "outputs": ("npu_results", "dexgen_npu_output_unit"),
    "accumulators": ("npu_array",),
    "gatherer": ("dexgen_npu_gatherer",),
    "registers": ("dexgen_npu_registers", "dexgen_npu_supervisor"),
    "commands": ("dexgen_npu_fetcher", "dexgen_npu_core"),
    "transfers": ("dexgen_npu_transfers",),
}
"""How the names of each block's modules start. A cell belongs to the first block that has a module above it."""
OTHER_BLOCK = "sram_port"
"""Synthesis merges it into the top module, which has next to nothing else of its own."""


def block_of(item: Item) -> str:
    lineage = item.module.split("/")
    return next((name for name, starts in BLOCKS.items() if any(m.startswith(starts) for m in lineage)), OTHER_BLOCK)


class Ledger:
    """`logic` and `accesses` are by the layer's name. The latter has the reads and writes of each of the macros."""

    def __init__(self, netlist: FlatNetlist, meter: Meter, macs: Mapping[str, int]) -> None:
        self.meter = meter
        self.logic = {name: Measured(meter.nothing(), macs=count) for name, count in macs.items()}
        self.accesses = {name: np.zeros((len(netlist.memories), 2)) for name in macs}
        self._toggles, self._high = np.zeros((2, netlist.nets))
        self._clocks = 0.0

    def add(self, shares: Mapping[str, float], tariff: Tariff, work: Activity, accesses: Floats) -> None:
        """Put `work` and `accesses` down to layers, in `shares` that add up to 1."""
        energy = tariff.energy(work.toggles, work.clocks)
        for name, share in shares.items():
            self.logic[name].energy += energy * share
            self.accesses[name] += share * accesses
        self._toggles += work.toggles
        self._high += work.duty * work.clocks
        self._clocks += work.clocks

    @property
    def activity(self) -> Activity:
        """Of all layers. An estimate for a net that hardly moves may have fallen just below zero."""
        return Activity(round(self._clocks), self._toggles.clip(0), self._high / self._clocks)
