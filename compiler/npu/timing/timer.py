"""A program's clocks, as a function of the planes that its beats take."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import PLANES
from dexgen.compiler.npu.passes import beat_counts
from dexgen.compiler.npu.timing import clocks
from dexgen.compiler.npu.timing.profile import Counts, Ints, Lists, Profile
from dexgen.compiler.npu.timing.units import core, fetcher, memory, transfers
from dexgen.compiler.npu.timing.units.state import Shape, reset
from dexgen.errors import CheckFailed
from dexgen.npu.array.shape import has_policy, probes
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.shape import RING_BYTES, Memory, Npu
from dexgen.npu.transfers.stores import words_ahead

_SIZES = Lists(COMPUTE.size, TRANSFER.size, TRANSFER.size)
_QUIET_CLOCKS = 200
"""More than a program that is not stuck can spend with nothing moving, apart from memory's own delays."""


class Timer:
    """One valid program on one design and memory. `addresses` are those of the network and the arena.

    Without `overlap`, no transfer runs while a compute does. The hardware has no such mode: it is for comparison.
    """

    def __init__(
        self, program: Program, npu: Npu, memory: Memory, *, addresses: tuple[int, int] = (0, 0), overlap: bool = True
    ) -> None:
        self.program, self.npu, self.memory, self.overlap = program, npu, memory, overlap
        lists = Lists(program.computes, program.loads, program.stores)
        self._lists = [np.concatenate([commands, np.zeros(1, commands.dtype)]) for commands in lists]
        for moves in self._lists[1:]:
            moves["offset"] += np.take(addresses, moves["region"])
        self._beats = beat_counts(program.computes, npu)
        self._edges = np.cumsum(program.counts)
        self._fixed = np.zeros((self._edges[-1] + 1, len(Counts._fields)), np.int64)
        self._fixed[:-1, Counts._fields.index("bytes_read")] = np.repeat(_SIZES, program.counts)
        self._fixed[self._edges[1] : -1, Counts._fields.index("bytes_written")] = (
            lists.stores["run"] * lists.stores["runs"]
        )
        self._shape = Shape(
            npu.groups,
            npu.lanes,
            npu.beat,
            npu.taps,
            npu.requantizers,
            npu.bank_bytes,
            npu.bus_bytes,
            npu.bursts_in_flight,
            words_ahead(npu),
            npu.serial,
            probes(npu) and has_policy(npu, "sign"),
        )

    def all_planes(self) -> NDArray[np.uint8]:
        """The most that each beat can take."""
        skips = self.program.computes["skip"] * has_policy(self.npu, "skip")
        return np.repeat((PLANES - skips).astype(np.uint8), self._beats)

    def run(self, planes: NDArray[np.uint8] | None = None) -> Profile:
        """With the `planes` of each beat, as the simulator gives them, or else with all.

        Raises `CheckFailed` if the program would wait for ever.
        """
        planes = self.all_planes() if planes is None else np.ascontiguousarray(planes, np.uint8)
        if len(planes) != self._beats.sum() or not planes.all():
            raise ValueError(f"planes must have a count above zero for each of {self._beats.sum():,} beats")
        log = clocks.Log(np.zeros(self._edges[-1], np.int64), np.zeros(self._edges[-1], np.int64), self._fixed.copy())
        patience = self.memory.latency + math.ceil(self.npu.bus_bytes / self.memory.bytes_per_clock) + _QUIET_CLOCKS
        computes, loads, stores = self._lists
        end = clocks.run(self._machine(), computes, loads, stores, planes, self._shape, self.overlap, patience, log)
        if end == clocks.STUCK:
            raise CheckFailed("the program would never end: every command that is left waits for another")
        rest, shares = log.shares[-1], log.shares[:-1]
        idle = np.array(Counts(clocks=1, stall_transfers=1))
        if len(shares):
            shares[0] += clocks.OPENING_CLOCKS * idle
            shares[log.ends.argmax()] += rest + clocks.CLOSING_CLOCKS * idle
        return Profile(*map(self._by_list, (log.starts, log.ends, shares)))

    def _by_list(self, rows: Ints) -> Lists[Ints]:
        loads, stores, _ = self._edges
        return Lists(rows[:loads], rows[loads:stores], rows[stores:])

    def _machine(self) -> clocks.Machine:
        """As it is when it starts to run."""
        rings, place = np.zeros(len(fetcher.ORDER), fetcher.RING), 0
        for name, size, count in zip(Lists._fields, _SIZES, self.program.counts, strict=True):
            rings[fetcher.ORDER.index(name)] = size, RING_BYTES[name], place, place + size * count, 0, 0, 0, 0
            place += size * count
        outside = reset(memory.MEMORY)
        outside["read_latency"], outside["write_latency"] = (
            max(self.memory.latency, 1),
            max(self.memory.latency // 2, 1),
        )
        outside["bytes_per_clock"], outside["credit"] = self.memory.bytes_per_clock, self.npu.bus_bytes
        dispatcher, gatherer, array, outputs, loader, storer = map(reset, (*core.CORE, *[transfers.ENGINE] * 2))
        return clocks.Machine(dispatcher, gatherer, array, outputs, loader, storer, rings, outside)
