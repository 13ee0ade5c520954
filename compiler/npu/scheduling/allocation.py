"""Addresses for buffers, such that no two which are in use together overlap."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.scheduling.listing import Buffer
from dexgen.npu.shape import Npu

_GRAIN = 128
"""Bytes, in the record of when each place was last used. It is a multiple of every design's word."""


class Fragmented(Exception):
    """No gap is large enough for `buffer`."""

    def __init__(self, buffer: Buffer) -> None:
        super().__init__(buffer)
        self.buffer = buffer


class _Placed:
    """The buffers that have addresses."""

    def __init__(self, most: int) -> None:
        self._table, self._count = np.zeros((4, most), np.int64), 0

    def add(self, buffer: Buffer, address: int) -> None:
        buffer.address = address
        self._table[:, self._count] = buffer.first, buffer.last, address, address + buffer.size
        self._count += 1

    def drop(self, before: int) -> None:
        """Forget those that are not used from command `before` on."""
        table = self._table[:, : self._count]
        kept = table[:, table[1] >= before]
        self._count = kept.shape[1]
        self._table[:, : self._count] = kept

    def gaps(self, buffer: Buffer, start: int, stop: int) -> Iterator[range]:
        """The addresses at which `buffer` could start."""
        first, last, low, high = self._table[:, : self._count]
        together = (first <= buffer.last) & (last >= buffer.first)
        for begins, ends in [*sorted(zip(low[together].tolist(), high[together].tolist(), strict=True)), (stop, stop)]:
            if begins - start >= buffer.size:
                yield range(start, begins - buffer.size + 1)
            start = max(start, ends)


def pack_low(buffers: Sequence[Buffer], start: int, stop: int, placed: _Placed | None = None) -> int:
    """The largest first, each at the lowest address that is free. Returns the end of the highest."""
    placed = placed or _Placed(len(buffers))
    for buffer in sorted(buffers, key=lambda buffer: -buffer.size):
        if (gap := next(placed.gaps(buffer, start, stop), None)) is None:
            raise Fragmented(buffer)
        placed.add(buffer, gap.start)
    return max((buffer.address + buffer.size for buffer in buffers), default=start)


def _longest_free(buffer: Buffer, gaps: Sequence[range], used: NDArray[np.int64]) -> int:
    """The place in `gaps` whose grains were last `used` longest ago. It touches something, so that gaps stay few."""
    choices = []
    ages = np.concatenate([[0], used.cumsum()])
    for gap in gaps:
        grains = np.arange(-(-gap.start // _GRAIN), -(-(gap[-1] + buffer.size) // _GRAIN))
        edges = grains[used[grains] != used[grains - 1]][::-1] * _GRAIN
        starts = np.concatenate([[gap[-1], gap.start], edges - buffer.size, edges])
        starts = starts[(starts >= gap.start) & (starts < gap.stop)]
        low = -(-starts // _GRAIN)  # A grain that two buffers share counts for neither.
        high = (starts + buffer.size) // _GRAIN
        within = (ages[np.maximum(high, low)] - ages[low]) / np.maximum(high - low, 1)
        recency = np.where(high > low, within, used[starts // _GRAIN])  # Unless the buffer has no whole one.
        choices.append((recency.min(), int(starts[recency.argmin()])))
    return min(choices, key=lambda choice: choice[0])[1]


def allocate_sram(buffers: Sequence[Buffer], npu: Npu, stages: Sequence[int]) -> None:
    """Images are packed low. Constants then go where the SRAM has been free longest, so that they can come early.

    Where that leaves a stage's constants no gap, they are packed high. `buffers` are in the order of their first use,
    and `stages` has that of each command. Raises `Fragmented`.
    """
    size = npu.sram_bytes
    for buffer in buffers:  # Weights must start at a multiple of the word, and so all do.
        buffer.size += -buffer.size % npu.word_bytes
    placed, tight = _Placed(len(buffers)), set[int]()
    pack_low([buffer for buffer in buffers if not buffer.holds_constants], 0, size, placed)
    used = np.zeros(-(-size // _GRAIN), np.int64)
    at, restart, busy_until = 0, (0, copy.deepcopy(placed), used.copy()), -1
    while at < len(buffers):
        buffer, stage = buffers[at], stages[buffers[at].first]
        if buffer.holds_constants:
            placed.drop(buffer.first)
            if buffer.first > busy_until and stage != stages[buffers[restart[0]].first]:
                restart = at, copy.deepcopy(placed), used.copy()
            if not (gaps := list(placed.gaps(buffer, 0, size))):
                if tight >= (together := {stages[each.first] for each in buffers[restart[0] : at + 1]}):
                    raise Fragmented(buffer)
                tight |= together
                at, placed, used = restart[0], copy.deepcopy(restart[1]), restart[2].copy()
                continue
            placed.add(buffer, gaps[-1][-1] if stage in tight else _longest_free(buffer, gaps, used))
            busy_until = max(busy_until, buffer.last)
        own = slice(buffer.address // _GRAIN, -(-(buffer.address + buffer.size) // _GRAIN))
        used[own] = np.maximum(used[own], buffer.last + 1)
        at += 1
