"""Short pieces of a program's commands, which can be replayed alone, and the memories as each finds them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.npu.energy.events import Records
from dexgen.npu.commands import COMPUTE, TRANSFER, Opcode, Program, Region
from dexgen.npu.shape import Npu
from dexgen.verify.npu.simulator import Bytes, Simulator

Ints = NDArray[np.int64]
WAITS = ("after_computes", "after_loads", "after_stores")
_PAGE_BYTES = 4096
"""A burst stops at each multiple of this, so a transfer that is moved keeps its place in its page."""
_WARMING_PASSES = 2


@dataclass(frozen=True, eq=False)
class Execution:
    """One run of program `number` of a network, from the `arena` that it started with."""

    number: int
    program: Program
    network: bytes
    arena: bytes


@dataclass(frozen=True, eq=False)
class Replay:
    """A program of one command, with its SRAM and its arena. `lead` is a short compute like the one before it."""

    program: Program
    lead: Program
    sram: Bytes
    arena: bytes = b""


def alone(command: Records) -> Program:
    """A program of one command, which waits for nothing."""
    command, none = command.copy(), TRANSFER.records([])
    for name in WAITS:
        command[name] = 0
    if command.dtype == COMPUTE.dtype:
        return Program(command, none, none)
    loads = command["opcode"][0] == Opcode.LOAD
    return Program(COMPUTE.records([]), command if loads else none, none if loads else command)


def states(execution: Execution, npu: Npu, computes: Sequence[int]) -> Iterator[tuple[Bytes, bytes]]:
    """The SRAM and the arena after each of a rising number of `computes`, and every transfer that those allow."""
    program, arena, sram = execution.program, execution.arena, np.zeros(npu.sram_bytes, np.uint8)
    lists, done = (program.computes, program.loads, program.stores), [0, 0, 0]
    waits = [[np.maximum.accumulate(own[name]) for name in WAITS] for own in lists[1:]]
    for count in computes:
        reached, before = [count, *done[1:]], None
        while before != (before := list(reached)):
            reached[1:] = (
                min(int(np.searchsorted(wait, n, "right")) for wait, n in zip(own, reached, strict=True))
                for own in waits
            )
        parts = [own[first:stop].copy() for own, first, stop in zip(lists, done, reached, strict=True)]
        for part in parts:
            for name, finished in zip(WAITS, done, strict=True):
                part[name] = np.maximum(part[name] - finished, 0)
        if reached != done:
            arena, done = Simulator(Program(*parts), npu).run(execution.network, arena, sram).arena, reached
        yield sram.copy(), arena


def compute_slices(computes: Records, clocks: Ints, most_clocks: int) -> Ints:
    """Into how many slices of whole tiles each compute is cut, if it takes `clocks`."""
    return np.asarray(np.clip(-(-clocks // most_clocks), 1, -(-computes["pixels"] // computes["tile"])))


def compute_slice(compute: Records, number: int, count: int) -> Records:
    """Slice `number` of `count` of one compute.

    A command starts at the left of its rows. So a slice of a row or more is moved to the nearest start of a row, and a
    shorter one that would cross rows is moved into the row that has most of it. A compute that continues another's
    sums starts its own instead.
    """
    part, c = compute.copy(), compute[0]
    tiles, columns, total = -(-c["pixels"] // c["tile"]), c["columns"], c["pixels"]
    first, stop = (min(tiles * n // count * c["tile"], total) for n in (number, number + 1))
    pixels, (row, column) = stop - first, divmod(first, columns)
    if pixels >= columns:
        row, column = min(row + (2 * column > columns), (total - pixels) // columns), 0
    elif column + pixels > columns:
        stays = 2 * (columns - column) >= pixels or (row + 1) * columns + pixels > total
        row, column = (row, columns - pixels) if stays else (row + 1, 0)
    part["pixels"], part["begin"] = pixels, 1
    part["y"] += row * c["y_step"]
    for view, start in (("source", "x"), ("second", "second_base"), ("output", "output_base")):
        offset, ring = c[f"{view}_row"] + row * c[f"{view}_row_step"], c[f"{view}_ring"]
        part[f"{view}_row"] = offset % ring if ring else offset
        part[start] += column * c[f"{view}_pixel_step"]
    return part


def lead_of(compute: Records, npu: Npu) -> Records:
    """A few hundred clocks of a compute, which leave the registers holding values like those that it would."""
    lead = compute.copy()
    length = npu.beat if compute["opcode"][0] == Opcode.CONVOLVE else npu.taps
    lead["fan_in"] = np.minimum(lead["fan_in"], _WARMING_PASSES * length)
    lead["pixels"], lead["digits"], lead["begin"] = np.minimum(lead["pixels"], lead["tile"]), 1, 1
    return lead


def transfer_slices(transfers: Records, most_bytes: int) -> Ints:
    return np.asarray(-(-transfers["run"] * transfers["runs"] // most_bytes))


def transfer_slice(transfer: Records, number: int, count: int, regions: Sequence[bytes]) -> tuple[Records, bytes]:
    """Slice `number` of `count` of one transfer, and an arena that holds just the pages of `regions` that it moves."""
    part, t = transfer.copy(), transfer[0]
    first, stop = (t["run"] * t["runs"] * n // count for n in (number, number + 1))
    row, byte = divmod(first, t["run"])
    part["run"], part["runs"] = (run := min(t["run"], stop - first)), (runs := (stop - first) // run)
    row, byte = min(row, t["runs"] - runs), min(byte, t["run"] - run)
    part["address"] += row * t["address_step"] + byte
    offset = t["offset"] + row * t["offset_step"] + byte
    part["region"], part["offset"] = Region.ARENA, offset % _PAGE_BYTES
    return part, regions[t["region"]][offset - offset % _PAGE_BYTES : offset + (runs - 1) * t["offset_step"] + run]
