"""Plays slices on an NPU's gates, each from its own contents of the SRAM, and checks what they leave."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dexgen.compiler.npu.timing import bound
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.asic.gates.kernel import COPIES, Integers, Words
from dexgen.flows.asic.gates.netlist import PlacedMacro
from dexgen.flows.asic.gates.npu import NpuGates, Tally
from dexgen.flows.asic.macros import CONSTANTS
from dexgen.flows.asic.memories import Implementation
from dexgen.flows.asic.tiling import macro_label
from dexgen.flows.npu.energy.slices import Replay
from dexgen.npu.commands import Program
from dexgen.npu.registers import ERRORS
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.device import Entry
from dexgen.verify.npu.firmware import Firmware, Observed, Run
from dexgen.verify.npu.simulator import Bytes, Simulator

_BANK = re.compile(r"sram[/_]bank_(\d+)(?:/|$)")
"""A bank's place in the netlist, whether or not synthesis has merged the SRAM's module into the top."""


def bank_of(memory: PlacedMacro) -> int | None:
    """The bank of the SRAM that a macro is part of. None if it belongs to one of the small memories."""
    found = _BANK.match("/".join((*memory.path, memory.instance)))
    return int(found[1]) if found else None


def bank_implementation(built: Mapping[str, Implementation], npu: Npu) -> Implementation:
    shape = npu.sram_bytes // npu.banks // npu.bank_bytes, 8 * npu.bank_bytes
    return next(it for it in built.values() if it.memory.byte_enables and (it.memory.words, it.memory.width) == shape)


def run_on_gates(
    gates: NpuGates, npu: Npu, runs: Sequence[Run], watch: Callable[[int], None] | None = None
) -> list[Observed]:
    """Each run on a copy of its own. Raises `CheckFailed` if one stops with an error."""
    firmwares = [Firmware(npu) for _ in runs]
    observers = [firmware.add(run) for firmware, run in zip(firmwares, runs, strict=True)]
    recordings = gates.play([firmware.script for firmware in firmwares], watch)
    observed = [observe(recording) for observe, recording in zip(observers, recordings, strict=True)]
    for error in filter(None, (each.error for each in observed)):
        raise CheckFailed(f"the gates stopped with the error {error.name}: {ERRORS[error]}")
    return observed


def run_of(program: Program, npu: Npu, arena: bytes = b"", latency: int = 1) -> Run:
    """From a memory that keeps up with the bus."""
    memory = Memory(npu.bus_bytes, latency)
    return Run(program.encode(), Entry(0, *program.counts), arena, memory, 2 * bound(program, npu, memory).clocks + 200)


class Replayer:
    """Raises `BadInput` if the SRAM is built from cells, into which nothing can be put from outside."""

    def __init__(self, gates: NpuGates, npu: Npu, bank: Implementation) -> None:
        self.gates, self.npu = gates, npu
        self._places = _sram_places(gates, npu, bank)

    def play(self, replays: Sequence[Replay]) -> Tally:
        """Up to 64, whose leads are not counted. Raises `CheckFailed` if the gates and the simulator disagree."""
        gates, npu, bits = self.gates, self.npu, self.gates.memories.bits
        bits[self._places] = contents = _sliced([replay.sram for replay in replays])
        run_on_gates(gates, npu, [run_of(replay.lead, npu) for replay in replays])
        gates.take()
        bits[self._places] = contents
        observed = run_on_gates(gates, npu, [run_of(replay.program, npu, replay.arena) for replay in replays])
        srams = [replay.sram.copy() for replay in replays]
        arenas = [
            Simulator(r.program, npu).run(b"", r.arena, sram).arena for r, sram in zip(replays, srams, strict=True)
        ]
        if arenas != [each.arena for each in observed] or not np.array_equal(bits[self._places], _sliced(srams)):
            raise CheckFailed("the gates and the simulator disagree on a slice of the program")
        return gates.take()


def _sliced(srams: Sequence[Bytes]) -> Words:
    """(8, bytes): each bit of each byte, with a copy in each bit of the word."""
    by_address = np.zeros((len(srams[0]), COPIES), np.uint8)
    by_address[:, : len(srams)] = np.stack(srams).T
    return np.stack([np.packbits(by_address & 1 << bit, bitorder="little").view("<u8") for bit in range(8)])


def _sram_places(gates: NpuGates, npu: Npu, bank: Implementation) -> Integers:
    """(8, bytes): where in the simulator's memories each bit of each byte of the SRAM is."""
    if not (tiling := bank.tiling):
        raise BadInput("an SRAM that is built from cells cannot be sampled: add --whole")
    found = {
        (bank_of(memory), "" if bank.source == CONSTANTS else memory.instance): gates.memories.places(index)
        for index, memory in enumerate(gates.netlist.memories)
    }
    banks, rows = [], -(-bank.memory.words // tiling.fold)
    for number in range(npu.banks):
        columns = []
        for index, column in enumerate(tiling.columns):
            labels = ("" if bank.source == CONSTANTS else macro_label(index, n) for n in range(len(column.stack)))
            columns.append(np.vstack([found[number, label][:, : column.bits] for label in labels])[:rows])
        banks.append(np.hstack(columns).reshape(-1, bank.memory.width)[: bank.memory.words])
    return np.stack(banks, axis=1).reshape(-1, 8).T.copy()
