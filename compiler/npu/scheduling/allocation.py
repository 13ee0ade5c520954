"""Addresses for buffers, such that no two which are in use together overlap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dexgen.compiler.npu.scheduling.listing import Buffer

_GRAIN = 64
"""Bytes, in the record of when each place was last used."""


class Fragmented(Exception):
    """No gap is large enough."""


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
            raise Fragmented
        placed.add(buffer, gap.start)
    return max((buffer.address + buffer.size for buffer in buffers), default=start)


def allocate_sram(buffers: Sequence[Buffer], size: int) -> None:
    """Images are packed low. Constants then go where the SRAM has been free longest, so that they can come early.

    `buffers` are in the order of their first use. Raises `Fragmented`.
    """
    placed = _Placed(len(buffers))
    pack_low([buffer for buffer in buffers if not buffer.holds_constants], 0, size, placed)
    used = np.zeros(-(-size // _GRAIN), np.int64)
    for buffer in buffers:
        if buffer.holds_constants:
            placed.drop(buffer.first)
            # A grain that two buffers share counts for neither.
            ages, choices = np.concatenate([[0], used.cumsum()]), []
            for gap in placed.gaps(buffer, 0, size):
                grains = np.arange(-(-gap.start // _GRAIN), gap[-1] // _GRAIN + 1)
                # Only at the edge of something, which leaves the gaps few and large.
                edges = grains[used[grains] != used[grains - 1]] * _GRAIN
                starts = np.concatenate([[gap[-1]], edges[::-1], [gap.start]])
                starts = np.concatenate([starts, (before := edges - buffer.size)[before >= gap.start]])
                low = -(-starts // _GRAIN)
                high = np.maximum((starts + buffer.size) // _GRAIN, low)
                recency = (ages[high] - ages[low]) / np.maximum(high - low, 1)
                choices.append((recency.min(), int(starts[recency.argmin()])))
            if not choices:
                raise Fragmented
            placed.add(buffer, min(choices, key=lambda choice: choice[0])[1])
        own = slice(buffer.address // _GRAIN, -(-(buffer.address + buffer.size) // _GRAIN))
        used[own] = np.maximum(used[own], buffer.last + 1)
