"""`power` on an NPU: its logic from the gates, its SRAM from counted accesses, and external memory by its bytes."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dexgen.compiler.npu.timing import Counts
from dexgen.errors import CheckFailed
from dexgen.flows.asic.gates.kernel import COPIES
from dexgen.flows.asic.gates.netlist import FlatNetlist
from dexgen.flows.asic.gates.npu import NpuGates
from dexgen.flows.asic.memories import Implementation, implementations
from dexgen.flows.asic.power.energy import Meter
from dexgen.flows.asic.power.result import Power
from dexgen.flows.asic.power.survey import Measured
from dexgen.flows.asic.synthesis import Netlist
from dexgen.flows.npu.energy.events import Floats
from dexgen.flows.npu.energy.ledger import Ledger, block_of
from dexgen.flows.npu.energy.model import external_j
from dexgen.flows.npu.energy.replay import Replayer, bank_implementation, bank_of, run_on_gates
from dexgen.flows.npu.energy.sampling import sample
from dexgen.flows.npu.energy.workload import Workload
from dexgen.flows.system.model import load_constants
from dexgen.generated import Generated
from dexgen.verify.npu.firmware import Run

log = logging.getLogger(__name__)

_CLOCKS_TO_START = 45
"""About what the registers take to set."""


class Memories(NamedTuple):
    """What the memories spend. The SRAM stands for all that are on the chip, and its bytes are those of whole words."""

    sram_read_j: float
    sram_write_j: float
    sram_leakage_j: float
    external_j: float
    sram_word_bytes_read: float
    sram_word_bytes_written: float
    external_bytes: float

    @property
    def sram_j(self) -> float:
        return self.sram_read_j + self.sram_write_j + self.sram_leakage_j

    def beside(self, logic_j: float) -> dict[str, float]:
        whole = {"energy_j": logic_j + self.sram_j + self.external_j, "logic_j": logic_j, "sram_j": self.sram_j}
        return whole | self._asdict()


@dataclass(frozen=True)
class NpuPower(Power):
    """`total` and `layers` are the logic's, and `memories` has the rest of each layer's energy.

    `sources` says where `logic_j`, `sram_j` and `external_j` come from.
    """

    memories: Mapping[str, Memories]
    sources: Mapping[str, str]

    @property
    def all_memories(self) -> Memories:
        return Memories(*map(sum, zip(*self.memories.values(), strict=True)))

    @property
    def logic_j(self) -> float:
        return self.total.energy.energy_j

    @property
    def sram_j(self) -> float:
        return self.all_memories.sram_j

    @property
    def external_j(self) -> float:
        return self.all_memories.external_j

    @property
    def energy_j(self) -> float:
        return self.logic_j + self.sram_j + self.external_j

    def as_dict(self) -> dict[str, Any]:
        report = super().as_dict()
        for row, (name, layer) in zip(report["layers"], self.layers.items(), strict=True):
            del row["modules"]
            row |= self.memories[name].beside(layer.energy.energy_j)
            row["blocks"] = {block: share.energy_j for block, share in layer.energy.by(block_of).items()}
        blocks = [{"name": name, **share.as_dict()} for name, share in self.total.energy.by(block_of).items()]
        return report | self.all_memories.beside(self.logic_j) | {"blocks": blocks, "sources": dict(self.sources)}


def _play_whole(work: Workload, gates: NpuGates, ledger: Ledger, number: int, indices: list[int]) -> None:
    """Every clock of some executions of one program, side by side. Layers are told apart by their mean times."""
    owners, profiles = work.owners[number], list(map(work.profile, indices))
    ends, layer = np.mean([profile.ends.computes for profile in profiles], axis=0), owners[0]

    def charge() -> None:
        tally = gates.take()
        accesses = tally.accesses.sum(axis=-1, dtype=np.float64)
        ledger.add({work.names[layer]: 1}, ledger.meter.tariff(tally.activity), tally.activity, accesses)

    def watch(clock: int) -> None:
        nonlocal layer
        if (now := owners[min(int(np.searchsorted(ends, clock - _CLOCKS_TO_START)), len(ends) - 1)]) != layer:
            charge()
            layer = now

    patience = 2 * work.inference.compiled.binary.entries[number].clocks
    chosen = (work.executions[index] for index in indices)
    runs = [Run(each.network, work.entries[number], each.arena, work.memory, patience) for each in chosen]
    log.info("Playing %s clocks on the gates", f"{max(profile.clocks for profile in profiles):,}")
    observed = run_on_gates(gates, work.npu, runs, watch)
    charge()
    shared = work.inference.compiled.binary.shared_bytes
    if any(seen.arena[:shared] != work.outcomes[i].arena[:shared] for seen, i in zip(observed, indices, strict=True)):
        raise CheckFailed("the gates and the simulator disagree on the network's outputs")


def _memories(
    netlist: FlatNetlist, bank: Implementation, counts: Counts, accesses: Floats, period_ns: float
) -> Memories:
    """The banks' accesses are the simulator's `counts`, and those of the small memories are the gates'."""
    figures = bank.figures()
    small = [
        (memory.macro, own) for memory, own in zip(netlist.memories, accesses, strict=True) if bank_of(memory) is None
    ]
    banks = np.array([counts.bank_reads, counts.bank_writes])
    joules = banks * (figures["read_j"], figures["write_j"]) + sum(own * (m.read_j, m.write_j) for m, own in small)
    moved = banks * bank.memory.width / 8 + sum(own * m.width / 8 for m, own in small)
    leakage_j = sum(memory.macro.leakage_w for memory in netlist.memories) * counts.clocks * period_ns * 1e-9
    outside_j = external_j(counts.external_bytes, load_constants())
    return Memories._make(map(float, (*joules, leakage_j, outside_j, *moved, counts.external_bytes)))


def measure(
    generated: Generated,
    work: Workload,
    samples: int | None,
    seed: int,
    netlist: FlatNetlist,
    meter: Meter,
    files: Netlist,
    workload: str,
) -> NpuPower:
    """From `samples` slices, or with None from every clock. `netlist` is that of `files`, and `workload` a name."""
    gates, ledger = NpuGates(netlist, seed), Ledger(netlist, meter, work.macs)
    bank = bank_implementation(implementations(generated, files.platform), work.npu)
    if samples:
        sample(work, Replayer(gates, work.npu, bank), ledger, samples, seed)
    for number in range(0 if samples else len(work.programs)):
        indices = [index for index, execution in enumerate(work.executions) if execution.number == number]
        for first in range(0, len(indices), COPIES):
            _play_whole(work, gates, ledger, number, indices[first : first + COPIES])
    total, memories = Measured(meter.nothing()), {}
    for name, layer in ledger.logic.items():
        layer.clocks = work.counts[name].clocks
        total.add(layer)
        memories[name] = _memories(netlist, bank, work.counts[name], ledger.accesses[name], meter.period_ns)
    sources = {"logic_j": "sampled gates" if samples else "gates", "sram_j": bank.source, "external_j": "constants"}
    about = workload, work.inference, files.top, files.period_ns, meter.wire_load
    return NpuPower(total, ledger.logic, ledger.activity, *about, memories, sources)
