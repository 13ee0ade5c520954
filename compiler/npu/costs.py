"""What a sweep costs, by formula. The compiler chooses by these figures, and reports those of `timing/`."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from dexgen.codes import PLANES
from dexgen.compiler.npu.stages import Sweep, Taps
from dexgen.npu.commands import Opcode
from dexgen.npu.shape import BIAS_ROWS, MOST_TAPS, SCALE_ROWS, TABLE_BYTES, Npu

_UNSIGNED_PLANES, _SIGNED_PLANES = 5.5, PLANES - 0.5
"""That a beat usually takes."""
COMMAND_CLOCKS = 6
"""Lost between two computes."""
DRAIN_CLOCKS = 25
"""Lost besides, where a compute reads what the one before writes."""
_SWAP_CLOCKS = 2


class Work(NamedTuple):
    """The clocks of a compute, and the bytes that it reads and writes in the SRAM."""

    clocks: float
    read: float
    written: float
    accesses: float
    """The clocks for which it needs the SRAM's port."""


def pass_length(npu: Npu, opcode: Opcode) -> int:
    """The elements of a window that one pass takes."""
    return npu.beat if opcode == Opcode.CONVOLVE else npu.taps


def constant_bytes(npu: Npu, sweep: Sweep) -> int:
    """Of a sweep's biases, weights, scales and table."""
    if not (filters := sweep.filters):
        return 0
    rows = filters.digits * (BIAS_ROWS + sweep.taps.fan_in) + SCALE_ROWS * (filters.multiplier is not None)
    return rows * npu.groups + TABLE_BYTES * (filters.table is not None)


@lru_cache(maxsize=4096)
def _passes(npu: Npu, opcode: Opcode, taps: Taps) -> tuple[tuple[int, float], ...]:
    """The elements in each pass, and the reads that gather them."""
    length, passes = pass_length(npu, opcode), []
    for first in range(0, taps.fan_in, length):
        at, stop, reads = first, min(first + length, taps.fan_in), 0
        while at < stop:
            at, reads = min(stop, at + npu.word_bytes, at - at % taps.run + taps.run), reads + 1
        passes.append((stop - first, reads))
    return tuple(passes)


def _fresh_taps(sweep: Sweep) -> int:
    """Those that a 3 by 3 depthwise window reads as it slides by one or two taps. 0 for any other window."""
    taps, step = sweep.taps, sweep.source.x_step
    slides = sweep.opcode == Opcode.DEPTHWISE and (taps.rows, taps.columns) == (3, 3)
    return 3 * step // taps.x_step if slides and step and step in (taps.x_step, 2 * taps.x_step) else 0


def usual_planes(sweep: Sweep, planes: float | None = None) -> float:
    """What a beat of `sweep` takes. `planes` are those of its inputs, skipped ones too, if they were counted."""
    if planes is None:
        planes = _SIGNED_PLANES if sweep.settings.get("is_signed") else _UNSIGNED_PLANES
    return max(1, planes - sweep.settings.get("skip", 0))


def sweep_work(
    npu: Npu, sweep: Sweep, pixels: float | None = None, planes: float | None = None, tiles: int | None = None
) -> Work:
    """Of one compute over `pixels` of a sweep, by default all, in `tiles` tiles, by default the fewest."""
    pixels = sweep.rows * sweep.columns if pixels is None else pixels
    gathered = pixels * sweep.taps.fan_in * (1 if sweep.opcode == Opcode.CONVOLVE else sweep.count)
    written = pixels * sweep.output_bytes
    if not sweep.filters:
        return Work(
            pixels * (sweep.taps.fan_in + 1) + COMMAND_CLOCKS, gathered, written, pixels * (sweep.taps.fan_in + 1)
        )
    digits, passes = sweep.filters.digits, _passes(npu, sweep.opcode, sweep.taps)
    if fresh := _fresh_taps(sweep) if len(passes) == 1 else 0:
        reads = fresh + (MOST_TAPS - fresh) / min(sweep.columns, pixels)
        passes, gathered = ((MOST_TAPS, reads),), pixels * reads * sweep.count
    tiles = 1 if digits * len(passes) == 1 else tiles or math.ceil(pixels / npu.tile)
    drain, beat = -(-sweep.count // npu.requantizers), usual_planes(sweep, planes)
    writes = (drain if sweep.settings.get("raw") else 1) + (sweep.second is not None)

    def clocks(length: int, reads: float, least: int = 0) -> float:
        """Of one pass over all pixels: the slowest of the array, the requantizers and the SRAM's port."""
        array = max(beat if npu.serial else -(-length // npu.lanes), least)
        return max(pixels * array + tiles * _SWAP_CLOCKS, pixels * reads + tiles * (length / 2 + _SWAP_CLOCKS))

    kinds, (length, reads) = set(passes), passes[-1]
    total = digits * sum(passes.count(kind) * clocks(*kind) for kind in kinds)
    total += clocks(length, reads + writes, drain) - clocks(length, reads)
    weights = tiles * digits * (BIAS_ROWS + sweep.taps.fan_in) * npu.groups
    second = pixels * sweep.count * (sweep.second is not None)
    accesses = (
        pixels * (digits * sum(passes.count(kind) * kind[1] for kind in kinds) + writes) + weights / npu.groups / 2
    )
    return Work(total + COMMAND_CLOCKS, digits * gathered + weights + second, written, accesses)


def sweep_clocks(npu: Npu, sweep: Sweep) -> float:
    """Of a whole sweep, with its operands in the SRAM."""
    return sweep_work(npu, sweep).clocks
