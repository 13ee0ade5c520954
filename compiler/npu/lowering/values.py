"""A tensor as pieces of storages. Operators that only move or map its bytes change the pieces, and cost nothing yet."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.stages import Image
from dexgen.compiler.operators.base import Unsupported

T = TypeVar("T")
SAME = bytes(range(256))
FLIPPED = bytes(byte ^ 128 for byte in SAME)
MOST_SWEEPS = 20_000
"""In one stage."""
_LONGEST_PERIOD = 64


def check_sweeps(count: int) -> None:
    if count > MOST_SWEEPS:
        raise Unsupported(f"its pattern of addresses is too irregular for the NPU: over {MOST_SWEEPS:,} sweeps")


def with_item(items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


class Progression(NamedTuple):
    """`outputs` come from `first`, and then from each `step` further."""

    outputs: range
    first: int
    step: int


def _runs(outputs: list[int], inputs: list[int]) -> Iterator[Progression]:
    at = 0
    while at < len(outputs):
        end, steps = at + 1, (1, 0)
        if end < len(outputs) and inputs[end] >= inputs[at]:
            steps = outputs[end] - outputs[at], inputs[end] - inputs[at]
            while end < len(outputs) and (outputs[end] - outputs[end - 1], inputs[end] - inputs[end - 1]) == steps:
                end += 1
        yield Progression(range(outputs[at], outputs[end - 1] + 1, steps[0]), inputs[at], steps[1])
        at = end


def progressions(outputs: NDArray[np.int64], inputs: NDArray[np.int64]) -> list[Progression]:
    """As few as any short period gives, with no negative step, for pairs whose `outputs` rise."""
    own, read, best = outputs.tolist(), inputs.tolist(), None
    for period in range(1, _LONGEST_PERIOD):
        if best is not None and len(best) <= period:
            break
        found = [run for phase in range(period) for run in _runs(own[phase::period], read[phase::period])]
        best = found if best is None or len(found) < len(best) else best
    return best or []


@dataclass(frozen=True)
class Piece:
    """The elements in `box`. The one at place i of it is `table` of byte `offset + i · strides` of `image`.

    Without an image, all are `table[0]`.
    """

    box: tuple[range, ...]
    image: Image | None
    offset: int
    strides: Shape
    table: bytes = SAME

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.box))

    def alone(self) -> Value:
        """As a tensor of bytes by itself."""
        return Value(self.shape, np.dtype(np.uint8), (replace(self, box=tuple(map(range, self.shape))),))


def strides_of(shape: Shape, order: Sequence[int], size: int = 1) -> Shape:
    """Of elements of `size` bytes with no gaps, whose axes lie in `order` from the outermost."""
    return tuple(
        size * math.prod(shape[inner] for inner in order[order.index(axis) + 1 :]) for axis in range(len(shape))
    )


@dataclass(frozen=True)
class Value:
    shape: Shape
    dtype: np.dtype[Any]
    pieces: tuple[Piece, ...]

    @classmethod
    def dense(cls, image: Image, shape: Shape, dtype: np.dtype[Any], order: Sequence[int]) -> Value:
        """It fills `image`, with its axes in `order`."""
        strides = strides_of(shape, order, image.storage.size // math.prod(shape))
        return cls(shape, dtype, (Piece(tuple(map(range, shape)), image, 0, strides),))

    @property
    def order(self) -> tuple[int, ...]:
        """Its axes as its largest piece has them, from the outermost."""
        stored = [piece for piece in self.pieces if piece.image] or self.pieces
        strides = max(stored, key=lambda piece: math.prod(piece.shape)).strides
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -(strides[axis] or math.inf)))

    def fills(self, order: Sequence[int]) -> bool:
        """Whether it is one whole storage, with its axes in `order`."""
        (piece, *others), wanted = self.pieces, strides_of(self.shape, order)
        if others or not piece.image or piece.image.storage.size != math.prod(self.shape):
            return False
        return all(size == 1 or a == b for size, a, b in zip(self.shape, piece.strides, wanted, strict=True))

    def mapped(self, table: bytes, dtype: np.dtype[Any]) -> Value:
        return Value(self.shape, dtype, tuple(replace(p, table=p.table.translate(table)) for p in self.pieces))

    def transposed(self, order: Sequence[int]) -> Value:
        def moved(items: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(items[axis] for axis in order)

        pieces = (replace(piece, box=moved(piece.box), strides=moved(piece.strides)) for piece in self.pieces)
        return Value(moved(self.shape), self.dtype, tuple(pieces))

    def as_one_row(self) -> Value:
        """With a new axis of one element after the first."""
        pieces = (
            replace(p, box=(p.box[0], range(1), *p.box[1:]), strides=(p.strides[0], *p.strides)) for p in self.pieces
        )
        return Value((self.shape[0], 1, *self.shape[1:]), self.dtype, tuple(pieces))

    def taken(self, axis: int, indices: NDArray[np.int64], fill: int = 0) -> Value:
        """Along `axis`, the elements at `indices`. An index of -1 gives the level `fill`."""
        shape, pieces = with_item(self.shape, axis, len(indices)), []
        for piece in self.pieces:
            own, stride = piece.box[axis], piece.strides[axis]
            places, between = np.divmod(indices - own.start, own.step)
            outputs = np.flatnonzero((places >= 0) & (places < len(own)) & (between == 0))
            for run in progressions(outputs, places[outputs]):
                strides = with_item(piece.strides, axis, run.step * stride if len(run.outputs) > 1 else stride)
                box, offset = with_item(piece.box, axis, run.outputs), piece.offset + run.first * stride
                pieces.append(replace(piece, box=box, offset=offset, strides=strides))
            check_sweeps(len(pieces))
        filled = np.flatnonzero(indices < 0)
        for run in progressions(filled, filled):
            box = with_item(tuple(map(range, shape)), axis, run.outputs)
            pieces.append(Piece(box, None, 0, (0,) * len(shape), bytes([fill & 255]) * 256))
        return Value(shape, self.dtype, tuple(pieces))

    def reshaped(self, shape: Shape) -> Value | None:
        """None if that needs a copy."""
        piece, *others = self.pieces
        if others:
            return self if shape == self.shape else None
        old = [(size, stride) for size, stride in zip(self.shape, piece.strides, strict=True) if size > 1]
        strides, left, stride = [], 1, 1
        for size in reversed(shape):
            while left % size:
                length, step = old.pop()
                if left > 1 and step != stride * left:
                    return None
                left, stride = left * length, stride if left > 1 else step
            strides.append(stride)
            left, stride = left // size, stride * size
        return Value(shape, self.dtype, (replace(piece, box=tuple(map(range, shape)), strides=tuple(strides[::-1])),))


def concatenated(values: Sequence[Value], axis: int) -> Value:
    pieces, start = [], 0
    for value in values:
        for piece in value.pieces:
            own = piece.box[axis]
            pieces.append(
                replace(piece, box=with_item(piece.box, axis, range(own.start + start, own.stop + start, own.step)))
            )
        start += value.shape[axis]
    return Value(with_item(values[0].shape, axis, start), values[0].dtype, tuple(pieces))
