"""Which bytes of its inputs a part of a stage reads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.stages import Access, Image, Stage, Sweep
from dexgen.npu.commands import Opcode

T = TypeVar("T")
Ints = NDArray[np.int64]
NOWHERE = 1 << 40
"""Where a span that is empty starts."""


class Box(NamedTuple):
    """Some rows of an image, and the same `span` of bytes in each."""

    rows: range
    span: range

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.span)


class Part(NamedTuple):
    """A rectangle of a sweep's pixels."""

    sweep: Sweep
    rows: range
    columns: range

    @property
    def pixels(self) -> int:
        return len(self.rows) * len(self.columns)

    def corner(self, access: Access) -> tuple[int, int]:
        """The row and byte of its first pixel."""
        return access.y + self.rows.start * access.y_step, access.x + self.columns.start * access.x_step

    def box(self, access: Access, rows: int, width: int) -> Box:
        """Around its pixels, if each covers `rows` rows of `width` bytes."""
        y, x = self.corner(access)
        height, length = (len(self.rows) - 1) * access.y_step + rows, (len(self.columns) - 1) * access.x_step + width
        return Box(range(y, y + height), range(x, x + length))

    def blocks(self, rows: int, columns: int) -> Iterator[Part]:
        for top in range(0, len(self.rows), rows):
            for left in range(0, len(self.columns), columns):
                yield Part(self.sweep, self.rows[top : top + rows], self.columns[left : left + columns])


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def whole(image: Image) -> Box:
    return Box(range(image.height), range(image.row_bytes))


def valid_box(sweep: Sweep) -> Box:
    """What is not padding, in a sweep's source."""
    rows, span = whole(sweep.source.image)
    return Box(
        rows if sweep.valid_rows is None else overlap(rows, sweep.valid_rows),
        span if sweep.valid_bytes is None else overlap(span, sweep.valid_bytes),
    )


def tap_bytes(sweep: Sweep, run: int) -> int:
    return run if sweep.opcode == Opcode.CONVOLVE else sweep.count


def second_bytes(sweep: Sweep) -> int:
    return 1 if sweep.settings.get("second_is_shared") else sweep.count


def part_within(sweep: Sweep, box: Box) -> Part:
    """The pixels whose output starts in `box`."""

    def within(wanted: range, first: int, step: int, count: int) -> range:
        step = max(step, 1)
        return overlap(range(count), range(-((first - wanted.start) // step), -((first - wanted.stop) // step)))

    out = sweep.output
    return Part(
        sweep, within(box.rows, out.y, out.y_step, sweep.rows), within(box.span, out.x, out.x_step, sweep.columns)
    )


class Reach:
    """Along one axis, what ranges of a stage's output read of one image."""

    def __init__(self, accesses: set[tuple[int, ...]]) -> None:
        """Each is the output's start and step, the count, and the input's start, step, extent and valid range."""
        self._accesses = np.array(sorted(accesses), np.int64).T

    def __call__(self, starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
        """Where the reads start and stop for each range. Those of one that reads nothing are `NOWHERE` and 0."""
        origin, pitch, count, first, step, extent, least, most = self._accesses
        begin = np.maximum(-((origin - starts[:, None]) // pitch), 0)
        end = np.minimum(-((origin - stops[:, None]) // pitch), count)
        low, high = np.maximum(first + begin * step, least), np.minimum(first + (end - 1) * step + extent, most)
        reads = (begin < end) & (low < high)
        return np.where(reads, low, NOWHERE).min(axis=1), np.where(reads, high, 0).max(axis=1)


def per_stage(function: Callable[..., T]) -> Callable[..., T]:
    """Keeps the results with the stage that is the first argument, since a sweep asks again for each NPU."""

    @functools.wraps(function)
    def known(stage: Stage, *others: Hashable) -> T:
        if (key := (function, *others)) not in stage.known:
            stage.known[key] = function(stage, *others)
        return cast(T, stage.known[key])

    return known


@per_stage
def reaches(stage: Stage) -> dict[Image, tuple[Reach, Reach]]:
    """For each input, along its rows and along the bytes of a row."""
    found: dict[Image, tuple[set[tuple[int, ...]], set[tuple[int, ...]]]] = {i: (set(), set()) for i in stage.inputs}
    for sweep in stage.sweeps:
        taps, out = sweep.taps, sweep.output
        window = (taps.rows - 1) * taps.y_step + 1, (taps.columns - 1) * taps.x_step + tap_bytes(sweep, taps.run)
        reads = [(sweep.source, window, valid_box(sweep))]
        if sweep.second:
            reads.append((sweep.second, (1, second_bytes(sweep)), whole(sweep.second.image)))
        for access, (height, width), (rows, span) in reads:
            down, along = found[access.image]
            down.add((out.y, max(out.y_step, 1), sweep.rows, access.y, access.y_step, height, rows.start, rows.stop))
            along.add((out.x, max(out.x_step, 1), sweep.columns, access.x, access.x_step, width, span.start, span.stop))
    return {image: (Reach(down), Reach(along)) for image, (down, along) in found.items()}


@per_stage
def rows_read(stage: Stage) -> dict[Image, tuple[Ints, Ints]]:
    """For each input, with p rows of the output done: the first row still to be read, and the end of those read."""
    done = np.arange(stage.output.height + 1)
    return {
        image: (down(done, np.full_like(done, done[-1]))[0], down(np.zeros_like(done), done)[1])
        for image, (down, _) in reaches(stage).items()
    }


class Grid(NamedTuple):
    """A stage's output in tiles."""

    edges: tuple[Ints, Ints]
    reads: dict[Image, tuple[tuple[Ints, Ints], ...]]
    """For each input and axis, where each tile's reads start and stop."""
    input_bytes: dict[Image, tuple[int, int]]
    """For each input, those of the largest tile and of all."""
    input_rows: dict[Image, int]
    """For each input, those that a column of tiles reads."""
    largest: tuple[int, int]
    """The most rows of a tile, and bytes of a row."""


@per_stage
def grid_of(stage: Stage, down: int, along: int) -> Grid:
    counts = (stage.output.height, down), (stage.output.row_bytes, along)
    rows, span = (np.arange(count + 1) * size // count for size, count in counts)
    reads = {
        image: tuple(reach(edges[:-1], edges[1:]) for reach, edges in zip(both, (rows, span), strict=True))
        for image, both in reaches(stage).items()
    }
    sizes = {image: [np.maximum(stop - start, 0) for start, stop in axes] for image, axes in reads.items()}
    input_bytes = {image: (int(h.max() * w.max()), int(h.sum() * w.sum())) for image, (h, w) in sizes.items()}
    input_rows = {image: int(heights.sum()) for image, (heights, _) in sizes.items()}
    return Grid((rows, span), reads, input_bytes, input_rows, (int(np.diff(rows).max()), int(np.diff(span).max())))
