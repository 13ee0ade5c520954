"""Sweeps for a nest of loops in which each result comes from the same place of its operands."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.lowering.values import Piece, check_sweeps
from dexgen.compiler.npu.stages import Access, Filters, Image, Sweep, Taps
from dexgen.compiler.operators.base import Unsupported
from dexgen.npu.commands import Opcode


class Loop(NamedTuple):
    size: int
    strides: Shape
    """Of the output, the source and any second operand."""


class Tap(NamedTuple):
    """One axis of a window."""

    size: int
    stride: int


class Operand(NamedTuple):
    image: Image
    offset: int
    strides: Shape

    @classmethod
    def of(cls, piece: Piece) -> Operand:
        assert piece.image
        return cls(piece.image, piece.offset, piece.strides)

    def within(self, box: Sequence[range]) -> Operand:
        offset = self.offset + sum(own.start * stride for own, stride in zip(box, self.strides, strict=True))
        return Operand(
            self.image, offset, tuple(own.step * stride for own, stride in zip(box, self.strides, strict=True))
        )


def _loops(shape: Shape, operands: Sequence[Operand]) -> list[Loop]:
    """From the outermost, with neighbours joined where they are as one, but not across the output's rows."""
    loops: list[Loop] = []
    row_bytes = operands[0].image.row_bytes
    every = map(Loop, shape, zip(*(operand.strides for operand in operands), strict=True))
    for loop in sorted((loop for loop in every if loop.size > 1), key=lambda loop: -loop.strides[0]):
        adjacent = loops and loops[-1].strides == tuple(loop.size * stride for stride in loop.strides)
        if adjacent and (loops[-1].strides[0] < row_bytes or loop.strides[0] >= row_bytes):
            loop = Loop(loops.pop().size * loop.size, loop.strides)
        loops.append(loop)
    return loops


def _access(
    image: Image, offset: int, rows: Tap, columns: Tap, width: int, window: Sequence[Tap]
) -> tuple[Access, Taps] | None:
    """In the image's own rows if that can be, and else in others."""
    size, down, along = image.storage.size, *([Tap(1, 0)] * 2 + list(window))[-2:]
    splits = [(down, along), (along, down)] if len(window) == 1 else [(down, along)]
    for row_bytes in (image.row_bytes, rows.stride, down.stride, size):
        for high, wide in splits if row_bytes and size % row_bytes == 0 else ():
            y, x = divmod(offset, row_bytes)
            end = x + (columns.size - 1) * columns.stride + (wide.size - 1) * wide.stride + width
            if end <= row_bytes and rows.stride % row_bytes == high.stride % row_bytes == 0:
                access = Access(Image(image.storage, size // row_bytes), y, rows.stride // row_bytes, x, columns.stride)
                return access, Taps(high.size, wide.size, 1, high.stride // row_bytes, wide.stride)
    return None


def _lanes(length: int, most: int) -> list[tuple[int, int, int]]:
    """A run of bytes as equal columns, and perhaps a shorter one: the first byte, columns and width of each."""
    count = -(-length // most)
    if length % count == 0:
        return [(0, count, length // count)]
    return [(0, count - 1, most), ((count - 1) * most, 1, length % most)]


def nest(
    groups: int,
    shape: Shape,
    operands: Sequence[Operand],
    settings: Mapping[str, int],
    filters: Callable[[int], Filters] | None = None,
    window: Sequence[Tap] = (),
) -> Iterator[Sweep]:
    """Over `shape`, for the output, the source and any second operand. `filters` makes so many of them, all alike.

    Without those it is a copy. `window` has up to two axes of the source, the outer first.
    """
    loops, none = _loops(shape, operands), Loop(1, (0,) * len(operands))
    row_bytes, inner = operands[0].image.row_bytes, none
    if loops and loops[-1].strides[:2] == (1, 1) and max(loops[-1].strides) == 1 and row_bytes > 1:
        inner = loops.pop()
    settings = {**settings, "second_is_shared": int(not inner.strides[2])} if len(operands) > 2 else settings
    row = max((loop for loop in loops if loop.strides[0] >= row_bytes), default=none)
    column = max((loop for loop in loops if loop.strides[0] < row_bytes), default=none)
    if column.size * groups >= inner.size > 0 and column.size > 1:
        parts = [(first, column, min(groups, inner.size - first)) for first in range(0, inner.size, groups)]
    else:
        lanes, column = _lanes(inner.size, groups), none
        parts = [(at, Loop(count, tuple(width * s for s in inner.strides)), width) for at, count, width in lanes]
    others = [loop for loop in loops if loop is not row and loop is not column]
    check_sweeps(len(parts) * math.prod(loop.size for loop in others))

    def sweep(offsets: Sequence[int], rows: Loop, columns: Loop, width: int) -> Sweep | None:
        found = []
        for at, (operand, offset) in enumerate(zip(operands, offsets, strict=True)):
            taps = Tap(rows.size, rows.strides[at]), Tap(columns.size, columns.strides[at])
            wide = width if inner.strides[at] else 1
            if not (each := _access(operand.image, offset, *taps, wide, window if at == 1 else ())):
                return None
            found.append(each)
        (output, _), (source, taps_), *second = found
        opcode, own = (Opcode.DEPTHWISE, filters(width)) if filters else (Opcode.MAXIMUM, None)
        other = second[0][0] if second else None
        return Sweep(opcode, rows.size, columns.size, width, source, taps_, output, own, other, settings=settings)

    for index, (first, columns, width) in itertools.product(itertools.product(*(range(o.size) for o in others)), parts):
        steps = [*zip(index, others, strict=True), (first, inner)]
        offsets = [own.offset + sum(i * loop.strides[at] for i, loop in steps) for at, own in enumerate(operands)]
        if whole := sweep(offsets, row, columns, width):
            yield whole
            continue
        check_sweeps(row.size * len(parts) * math.prod(loop.size for loop in others))
        for step in range(row.size):
            moved = [offset + step * stride for offset, stride in zip(offsets, row.strides, strict=True)]
            if not (line := sweep(moved, none, columns, width)):
                raise Unsupported("its windows do not lie in rows and columns of its input")
            yield line
