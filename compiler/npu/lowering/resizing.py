"""Resizing: to the nearest value as pieces, and linearly as depthwise sweeps whose weights are the fractions."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dexgen.compiler.npu.lowering.arithmetic import Arithmetic, Ints, reading
from dexgen.compiler.npu.lowering.builder import Builder
from dexgen.compiler.npu.lowering.values import (
    MOST_SWEEPS,
    Progression,
    Value,
    check_sweeps,
    concatenated,
    progressions,
)
from dexgen.compiler.npu.lowering.windows import price
from dexgen.compiler.npu.stages import Access, Filters, Image, Storage, Sweep, Taps
from dexgen.compiler.operators.arithmetic import every_level
from dexgen.compiler.operators.base import Unsupported
from dexgen.compiler.operators.resize import Resize, Sampling
from dexgen.npu.commands import Opcode
from dexgen.npu.shape import ACCUMULATOR_BITS

_MOST_BITS = ACCUMULATOR_BITS - 9
"""Of all axes' fractions together: a sum also has a level's eight bits, and a sign."""


class _Window(NamedTuple):
    """Along one axis: an output's first input, and the weights of that and the next ones."""

    first: int
    weights: tuple[int, ...]


_Pattern = tuple[_Window, ...]
"""Of neighbouring outputs, with inputs counted from the first one's."""


def _windows(sampling: Sampling) -> list[_Window]:
    whole = 1 << sampling.bits
    places = (divmod(position, whole) for position in sampling.positions.tolist())
    return [_Window(first, (whole - part, part) if part else (whole,)) for first, part in places]


def _phases(windows: Sequence[_Window], widening: int = 1) -> list[tuple[_Pattern, Progression]]:
    """Outputs, `widening` at a time, that lie alike between their inputs and follow each other evenly."""
    found = defaultdict(list)
    for at in range(0, len(windows), widening):
        start = windows[at].first
        found[tuple(_Window(first - start, own) for first, own in windows[at : at + widening])].append((at, start))
    return [(pattern, run) for pattern, pairs in found.items() for run in progressions(*np.array(pairs).T)]


def _lanes(pattern: _Pattern, channels: int, results: range) -> tuple[int, Ints]:
    """For some `results` of a wide pixel: the input pixel of the first one's first tap, and (results, taps) of weights.

    Each group reads the byte after its neighbour's, so a pixel further on has its inputs that many taps earlier.
    """
    pixels = np.array(results) // channels
    own = {pixel: pattern[pixel] for pixel in range(pixels[0], pixels[-1] + 1)}
    least = min(first - pixel for pixel, (first, _) in own.items())
    taps = max(first - pixel + len(weights) for pixel, (first, weights) in own.items()) - least
    spread = np.zeros((len(results), taps), np.int64)
    for pixel, (first, weights) in own.items():
        spread[pixels == pixel, first - pixel - least : first - pixel - least + len(weights)] = weights
    return least, spread


def _rows(builder: Builder, value: Value, samplings: dict[int, Sampling]) -> tuple[Value, list[_Window]]:
    """`value` is (*axes of rows, columns, channels). As whole rows, with the window of each of the output's.

    Rows that are blended must be adjacent. So along any other axis, each row is first followed by its neighbour.
    """
    *outer, last = range(len(value.shape) - 2)
    paired = [axis for axis in outer if axis in samplings]
    rows, rank = value.shape[: last + 1], len(value.shape)
    value = builder.dense(value, range(rank))
    if paired:
        height, value = math.prod(rows), builder.reshaped(value, (*rows, 1, *value.shape[-2:]))
        for axis in reversed(paired):
            following = value.taken(axis, np.minimum(np.arange(1, rows[axis] + 1), rows[axis] - 1))
            value, height = concatenated([value, following], last + 1), 2 * height
        value = builder.copy(value, tuple(range(rank + 1)), height)
    axes = [_windows(samplings.get(axis) or Sampling(axis, np.arange(size), 0)) for axis, size in enumerate(rows)]
    windows = []
    for chosen in itertools.product(*axes):
        first, weights = 0, chosen[last].weights
        for size, window in zip(rows, chosen, strict=True):
            first = first * size + window.first
        for axis in paired:
            weights = tuple(a * b for a in weights for b in (*chosen[axis].weights, 0)[:2])
        windows.append(_Window(first << len(paired), weights))
    return value, windows


def lower_resize(builder: Builder, resize: Resize, value: Value, table: bytes) -> Value:
    scales, linear = resize.requantization, {sampling.axis: sampling for sampling in resize.samplings if sampling.bits}
    for sampling in (sampling for sampling in resize.samplings if not sampling.bits):
        value = value.taken(sampling.axis, sampling.positions)
    if not linear:
        entries = scales(every_level(value.dtype).astype(np.int64) - resize.zero_point)
        return value.mapped(entries.tobytes().translate(table), scales.dtype)
    if (bits := sum(sampling.bits for sampling in linear.values())) > _MOST_BITS:
        raise Unsupported(f"it interpolates so finely along three axes that its sums pass {ACCUMULATOR_BITS} bits")
    # The innermost axis that stays as it is gives the channels, and the innermost other one the columns.
    shape, order = value.shape, value.order
    inside = [axis for axis in order[1:] if axis not in linear and shape[axis] > 1][-1:]
    order = (*(axis for axis in order if axis not in (*linear, *inside)), *sorted(linear, key=order.index), *inside)
    space = [shape[axis] for axis in order[: len(order) - len(inside)]]
    channels, along = math.prod(shape[axis] for axis in inside), _windows(linear[order[len(space) - 1]])
    value = builder.dense(value, order).transposed(order)
    samplings = {at: linear[axis] for at, axis in enumerate(order[: len(space) - 1], 1) if axis in linear}
    value, down = _rows(builder, builder.reshaped(value, (1, *space, channels)), samplings)
    assert value.pieces[0].image
    storage = value.pieces[0].image.storage
    source = Image(storage, storage.size // (space[-1] * channels))
    output = Image(Storage(builder.name, len(down) * len(along) * channels), len(down))
    settings, zero_point = reading(value.dtype, resize.zero_point)
    arithmetic, groups = Arithmetic(np.array([-zero_point << bits]), scales, table, settings), builder.npu.groups
    rows, commands = _phases(down), arithmetic.settings

    @cache
    def filters(high: tuple[int, ...], wide: bytes, count: int) -> Filters:
        weights = np.frombuffer(wide, np.int64).reshape(count, 1, -1) * np.array(high)[:, None]
        return arithmetic.filters(weights.reshape(count, -1), np.zeros(count, np.intp))

    def sweeps(columns: Iterable[tuple[_Pattern, Progression]]) -> Iterator[Sweep]:
        for pattern, run in columns:
            for at in range(0, len(pattern) * channels, groups):
                results = range(at, min(at + groups, len(pattern) * channels))
                least, wide = _lanes(pattern, channels, results)
                x, to = (run.first + least) * channels + at, run.outputs.start * channels + at
                for ((_, high),), row in rows:
                    yield Sweep(
                        Opcode.DEPTHWISE,
                        len(row.outputs),
                        len(run.outputs),
                        len(results),
                        Access(source, row.first, row.step, x, run.step * channels),
                        Taps(len(high), wide.shape[1], 1, 1, channels),
                        Access(output, row.outputs.start, row.outputs.step, to, run.outputs.step * channels),
                        filters(high, wide.tobytes(), len(results)),
                        settings=commands,
                    )

    def count(columns: list[tuple[_Pattern, Progression]]) -> int:
        return len(rows) * sum(-(-len(pattern) * channels // groups) for pattern, _ in columns)

    widest = max(groups // channels, 1)
    ways = [_phases(along, widening) for widening in {widest, *(1 << power for power in range(widest.bit_length()))}]
    check_sweeps(fewest := min(map(count, ways)))
    ways = [way for way in ways if count(way) <= min(max(2 * fewest, 256), MOST_SWEEPS)]
    builder.add(output, min((list(sweeps(way)) for way in ways), key=lambda way: price(builder.npu, way)))
    return Value.dense(output, resize.output_shape(shape), scales.dtype, order)
