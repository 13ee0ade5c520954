"""A window as chunks, each a compute of its own, and the constants of each as the NPU reads them."""

from __future__ import annotations

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.costs import pass_length
from dexgen.compiler.npu.stages import Filters, Sweep, Taps
from dexgen.engines.array.shape import SIGN_MAGNITUDE
from dexgen.npu.commands import SIZE_BITS
from dexgen.npu.shape import BIAS_ROWS, DIGIT_BITS, Npu

LONGEST = 1 << SIZE_BITS - 1
"""Of a chunk that nothing else limits."""
_DIGIT_MASK = (1 << DIGIT_BITS) - 1


class Chunk(NamedTuple):
    """Some `digits`, counted from the highest, of a smaller window. It starts at element `first` of the whole."""

    first: int
    y: int
    x: int
    taps: Taps
    digits: range
    begin: bool
    end: bool


def evenly(total: int, most: int, unit: int = 1) -> int:
    """The size, in whole units, of the fewest and most equal pieces of at most `most`."""
    units, most = -(-total // unit), max(1, most // unit)
    return -(-units // -(-units // most)) * unit


@lru_cache(maxsize=4096)
def chunks_of(taps: Taps, digits: int, most: int, beat: int) -> tuple[Chunk, ...]:
    """In the order in which they run, with at most `most` elements in each."""
    run = taps.run if taps.run <= most else evenly(taps.run, most, min(beat, most))
    columns = evenly(taps.columns, most // taps.run)
    rows = evenly(taps.rows, most // (taps.run * taps.columns))
    windows = [
        (
            (ky * taps.columns + kx) * taps.run + byte,
            ky * taps.y_step,
            kx * taps.x_step + byte,
            taps._replace(
                rows=min(rows, taps.rows - ky), columns=min(columns, taps.columns - kx), run=min(run, taps.run - byte)
            ),
        )
        for ky in range(0, taps.rows, rows)
        for kx in range(0, taps.columns, columns)
        for byte in range(0, taps.run, run)
    ]
    # Sums move up a digit only within a compute. So the digits go to and fro, and each turn is one compute.
    visits = [(window, digit) for digit in range(digits) for window in windows[:: -1 if digit % 2 else 1]]
    turns = [(window, [digit for _, digit in same]) for window, same in itertools.groupby(visits, lambda v: v[0])]
    return tuple(
        Chunk(first, y, x, part, range(own[0], own[-1] + 1), index == 0, index == len(turns) - 1)
        for index, ((first, y, x, part), own) in enumerate(turns)
    )


def chunks_in(npu: Npu, sweep: Sweep, most: int = LONGEST) -> tuple[Chunk, ...]:
    if not sweep.filters:
        return (Chunk(0, 0, 0, sweep.taps, range(1), True, True),)
    return chunks_of(sweep.taps, sweep.filters.digits, most, pass_length(npu, sweep.opcode))


@lru_cache(maxsize=4096)
def block_shape(rows: int, columns: int, most: int) -> tuple[int, int]:
    """The rectangle of at most `most` pixels of which the fewest cover `rows` by `columns`."""
    shapes = ((evenly(rows, high), evenly(columns, most // high)) for high in range(1, min(rows, most, 64) + 1))
    if columns <= most and most // columns > 64:
        return evenly(rows, most // columns), columns
    return min(shapes, key=lambda shape: -(-rows // shape[0]) * -(-columns // shape[1]))


def weight_bytes(npu: Npu, chunk: Chunk) -> int:
    """Of its biases and weights, which the scales and then the table follow if it ends the window."""
    return len(chunk.digits) * (BIAS_ROWS + chunk.taps.fan_in) * npu.groups


def _bytes_of(values: NDArray[np.int64]) -> NDArray[np.uint8]:
    return values.astype("<u4").view(np.uint8).reshape(-1, 4)


def pack(npu: Npu, filters: Filters, chunk: Chunk) -> bytes:
    weights, columns = filters.weights[:, chunk.first : chunk.first + chunk.taps.fan_in], []
    for digit in chunk.digits:
        shift = DIGIT_BITS * (filters.digits - 1 - digit)
        size, negative = (np.abs(weights.astype(np.int32)) >> shift & _DIGIT_MASK).astype(np.uint8), weights < 0
        coded = np.where(negative & (size > 0), size | 128 if npu.coding == SIGN_MAGNITUDE else -size, size)
        columns += [_bytes_of(filters.bias >> shift), coded]
    if chunk.end and filters.multiplier is not None and filters.shift is not None:
        each = (np.broadcast_to(values, len(weights)) for values in (filters.multiplier, filters.shift))
        columns += [_bytes_of(next(each)), next(each).astype(np.uint8)[:, None]]
    rows = np.zeros((sum(column.shape[1] for column in columns), npu.groups), np.uint8)
    rows[:, : len(weights)] = np.concatenate(columns, axis=1).T
    return rows.tobytes() + (filters.table if chunk.end and filters.table else b"")
