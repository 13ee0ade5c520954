"""Sweeps of a window that slides over an image: convolutions of every kind, and pooling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.costs import constant_bytes, sweep_clocks
from dexgen.compiler.npu.lowering.arithmetic import Arithmetic
from dexgen.compiler.npu.lowering.values import check_sweeps
from dexgen.compiler.npu.stages import Access, Filters, Image, Sweep, Taps
from dexgen.npu.commands import Opcode
from dexgen.npu.shape import Npu

_WIDENINGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_CLOCKS_A_BYTE = 1 / 24
"""What a byte of weights counts for. Most of the time that it takes to load is hidden."""
_CLOCKS_A_SWEEP = 30


def price(npu: Npu, sweeps: Iterable[Sweep], times: int = 1) -> float:
    """What choices between sweeps go by: the clocks of running them so many `times`, and of loading their weights."""
    return sum(
        times * (sweep_clocks(npu, sweep) + _CLOCKS_A_SWEEP) + _CLOCKS_A_BYTE * constant_bytes(npu, sweep)
        for sweep in sweeps
    )


class Axis(NamedTuple):
    """Of space. The window of output i starts at input `i * stride - before`."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    outputs: int

    @classmethod
    def plain(cls, size: int) -> Axis:
        return cls(size, 1, 1, 1, 0, size)


class _Set(NamedTuple):
    """Some of the results of `pixels` neighbouring pixels, which start at `column` and repeat `repeats` times."""

    column: int
    pixels: int
    repeats: int
    results: range


@dataclass(frozen=True, eq=False)
class Sliding:
    """From `images` of `channels` in `source` to images of `filters` in `output`, both with their channels last.

    `weights` is (filters, rows, columns, channels of a group). Without them it is a max pooling.
    """

    npu: Npu
    source: Image
    output: Image
    images: int
    down: Axis
    along: Axis
    channels: int
    settings: Mapping[str, int]
    weights: NDArray[Any] | None = None
    arithmetic: Arithmetic | None = None
    depthwise: bool = False
    """Whether each filter has one channel, and runs on lanes of its own."""

    @property
    def filters(self) -> int:
        return self.channels if self.weights is None else len(self.weights)

    @property
    def _group(self) -> tuple[int, int]:
        """Its channels and filters."""
        channels = 1 if self.weights is None else self.weights.shape[-1]
        return channels, self.filters * channels // self.channels

    def _sets(self, columns: range, widening: int, most: int) -> Iterator[_Set]:
        repeats, left = divmod(len(columns), widening)
        for first, pixels, count in ((columns.start, widening, repeats), (columns.stop - left, left, 1)):
            # No set has parts of two groups, unless it has them whole.
            unit = pixels * self.filters if self.depthwise or widening > 1 else max(self._group[1], most)
            for start in range(0, pixels * self.filters * bool(count), max(unit, 1)):
                results = range(start, min(start + unit, pixels * self.filters))
                yield from (_Set(first, pixels, count, results[at : at + most]) for at in range(0, len(results), most))

    def _sweep(self, each: _Set, rows: range, filters: Filters | None) -> Sweep:
        """For the first image."""
        down, along, channels, results = self.down, self.along, self.channels, each.results
        (pixel, first), (last_pixel, last) = divmod(results[0], self.filters), divmod(results[-1], self.filters)
        x, step = ((each.column + pixel) * along.stride - along.before) * channels, along.dilation * channels
        own, group_filters = self._group
        if self.depthwise:
            x, taps = x + first, Taps(down.kernel, along.kernel, 1, down.dilation, step)
        elif own == channels and (along.dilation == 1 or along.kernel == 1):
            taps = Taps(down.kernel, 1, (along.kernel + (last_pixel - pixel) * along.stride) * channels, down.dilation)
        else:
            groups = last // group_filters - first // group_filters + 1
            x, taps = (
                x + first // group_filters * own,
                Taps(down.kernel, along.kernel, groups * own, down.dilation, step),
            )
        size = self.arithmetic.result_bytes if self.arithmetic else 1
        opcode = Opcode.MAXIMUM if not filters else Opcode.DEPTHWISE if self.depthwise else Opcode.CONVOLVE
        source = Access(
            self.source, rows.start * down.stride - down.before, down.stride, x, each.pixels * along.stride * channels
        )
        pitch = self.filters * size
        output = Access(self.output, rows.start, 1, each.column * pitch + results.start * size, each.pixels * pitch)
        settings = {**self.settings, **(self.arithmetic.settings if self.arithmetic else {})}
        return Sweep(opcode, len(rows), each.repeats, len(results), source, taps, output, filters, settings=settings)

    def _filters(self, results: range, taps: Taps) -> Filters | None:
        if self.weights is None or not self.arithmetic:
            return None
        pixels, chosen = np.divmod(np.array(results), self.filters)
        weights, (own, group_filters) = self.weights[chosen], self._group
        if weights[0].size != taps.fan_in:  # Each filter has its weights at the place of its own pixel or group.
            spread = np.zeros((len(results), taps.rows, taps.columns, taps.run), weights.dtype)
            weights = weights.reshape(*spread.shape[:3], -1)
            starts = pixels * self.along.stride * own if own == self.channels else chosen // group_filters * own
            for start in np.unique(starts):
                at = start - starts[0]
                spread[starts == start, :, :, at : at + weights.shape[-1]] = weights[starts == start]
            weights = spread
        return self.arithmetic.filters(weights.reshape(len(results), -1), chosen)

    def _ways(self, columns: range) -> Iterator[tuple[int, int]]:
        """Neighbouring pixels that may be taken as one, and the most results in a set."""
        groups, (own, group_filters), along = self.npu.groups, self._group, self.along
        if not self.depthwise and own != self.channels:
            counts = {min(1 << power, groups // group_filters) for power in range(groups.bit_length())}
            yield from ((1, count * group_filters or groups) for count in sorted(counts))
            return
        widens = along.stride == 1 if self.depthwise else along.dilation == 1 or along.kernel == 1
        for widening in _WIDENINGS if widens and self.filters % groups else (1,):
            if widening == 1 or (widening <= len(columns) and widening * self.filters <= 16 * groups):
                yield widening, groups

    def sweeps(self, rows: range | None = None, columns: range | None = None) -> Iterator[Sweep]:
        """For these `rows` and `columns` of each output, by default all, in the way that takes the fewest clocks."""
        rows, columns = rows or range(self.down.outputs), columns or range(self.along.outputs)
        ways = [list(self._sets(columns, *way)) for way in self._ways(columns)]
        stand_in = None
        if self.weights is not None and len(ways) > 1:
            stand_in = Filters(np.array([[self.weights.min(), self.weights.max()]]), np.zeros(1, np.int64))

        def cost(sets: list[_Set]) -> float:
            return price(self.npu, (self._sweep(each, rows, stand_in) for each in sets), self.images)

        sets = min(ways, key=cost) if len(ways) > 1 else ways[0]
        check_sweeps(len(sets) * self.images)
        made: dict[tuple[range, Taps], Filters | None] = {}
        for each in sets:
            if (key := (each.results, self._sweep(each, rows, None).taps)) not in made:
                made[key] = self._filters(*key)
            sweep, size = self._sweep(each, rows, made[key]), self.down.size
            for image in range(self.images):
                source = sweep.source._replace(y=sweep.source.y + image * size)
                output = sweep.output._replace(y=sweep.output.y + image * self.down.outputs)
                yield replace(sweep, source=source, output=output, valid_rows=range(image * size, (image + 1) * size))
