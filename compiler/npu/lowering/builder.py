"""The stages of a segment as they are made, and the copies that turn pieces into whole images."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.lowering.arithmetic import BYTES, Arithmetic
from dexgen.compiler.npu.lowering.nests import Operand, nest
from dexgen.compiler.npu.lowering.picking import picking
from dexgen.compiler.npu.lowering.values import FLIPPED, SAME, Piece, Value, check_sweeps, strides_of
from dexgen.compiler.npu.lowering.windows import price
from dexgen.compiler.npu.stages import Filters, Image, Stage, Storage, Sweep
from dexgen.npu.shape import Npu

_NOTHING = Image(Storage("nothing", 1, b"\0"), 1)


def image_for(name: str, shape: Shape, order: Sequence[int], content: bytes | None = None) -> Image:
    """Its rows hold the two innermost axes, or of a tensor with under four the innermost one."""
    height = math.prod(shape[axis] for axis in order[: -2 if len(order) > 3 else -1])
    return Image(Storage(name, math.prod(shape), content), height)


def alike(arithmetic: Arithmetic, weights: NDArray[Any]) -> Callable[[int], Filters]:
    """Makes any number of the one filter that has `weights`."""
    return cache(lambda count: arithmetic.filters(np.tile(weights, (count, 1)), np.zeros(count, np.intp)))


class Builder:
    """`name` and `kind` are those of the operator at hand."""

    def __init__(self, npu: Npu) -> None:
        self.npu, self.name, self.kind = npu, "", ""
        self.stages: list[Stage] = []
        self.copies: dict[tuple[Value, tuple[int, ...]], Value] = {}
        self._origins: dict[Hashable, tuple[str, str]] = {}

    def origin(self, value: Value, names: tuple[str, str]) -> tuple[str, str]:
        """The first `names` given for these elements, in any order of axes. A copy of them is called that."""
        key = frozenset((piece.image, piece.offset, piece.table, math.prod(piece.shape)) for piece in value.pieces)
        return self._origins.setdefault(key, names)

    def add(self, output: Image, sweeps: Iterable[Sweep], macs: int = 0, names: tuple[str, str] | None = None) -> None:
        made: list[Sweep] = []
        for sweep in sweeps:
            check_sweeps(len(made))
            made.append(sweep)
        self.stages.append(Stage(*(names or (self.name, self.kind)), output, tuple(made), macs))

    def dense(self, value: Value, order: Sequence[int] | None = None) -> Value:
        """`value` as one whole storage with its axes in `order`: by default as they are. It is copied if need be."""
        order = tuple(value.order if order is None else order)
        return value if value.fills(order) and value.pieces[0].table == SAME else self.copy(value, order)

    def single(self, value: Value) -> Value:
        """`value` as one piece of plain bytes."""
        piece, *others = value.pieces
        return self.dense(value) if others or not piece.image or piece.table != SAME else value

    def reshaped(self, value: Value, shape: Shape) -> Value:
        shape = np.empty(value.shape, []).reshape(shape).shape
        reshaped = value.reshaped(shape) or (len(value.pieces) > 1 and self.dense(value).reshaped(shape))
        reshaped = reshaped or self.dense(value, range(len(value.shape))).reshaped(shape)
        assert reshaped
        return reshaped

    def copy(self, value: Value, order: tuple[int, ...], height: int | None = None) -> Value:
        if (value, order) not in self.copies:
            names = self.origin(value, (self.name, "Copy"))
            image = image_for(names[0], value.shape, order)
            image = image._replace(height=height or image.height)
            output = Operand(image, 0, strides_of(value.shape, order))
            self.add(image, self._picked(value, order, output) or self._pieces(value, output, names), names=names)
            self.copies[value, order] = Value.dense(image, value.shape, value.dtype, order)
        return self.copies[value, order]

    def plain(self, piece: Piece, order: Sequence[int]) -> Piece:
        """`piece` with no table. If it has one, it becomes a storage of its own with its axes in `order`."""
        if piece.table == SAME:
            return piece
        return replace(self.copy(piece.alone(), tuple(order)).pieces[0], box=piece.box)

    def _picked(self, value: Value, order: Sequence[int], output: Operand) -> list[Sweep]:
        """One sweep for all of `value`, if the array packs its pixels sooner than they can be copied."""
        picked = picking(self.npu.groups, value, order)
        if not picked or picked.rows != output.image.height:
            return []
        (stored,) = (piece for piece in value.pieces if piece.image)
        if stored.table != SAME and len(value.pieces) > 1:
            return []
        sweeps = [picked.sweep(output.image, Arithmetic(np.zeros(1, np.int64), BYTES, stored.table))]
        copies = (sweep for piece in value.pieces for sweep in self._sweeps(piece, output, picked.source.image))
        return sweeps if price(self.npu, sweeps) < price(self.npu, copies) else []

    def _pieces(self, value: Value, output: Operand, names: tuple[str, str]) -> Iterator[Sweep]:
        pieces = [self._mapped_first(piece, output, names) for piece in value.pieces]
        stored = next((piece.image for piece in pieces if piece.image), _NOTHING)
        return (sweep for piece in pieces for sweep in self._sweeps(piece, output, stored))

    def _mapped_first(self, piece: Piece, output: Operand, names: tuple[str, str]) -> Piece:
        """A table takes as long for a few bytes as for a word. So narrow pieces go through it packed together."""
        narrow = self.npu.groups // 4
        if not piece.image or piece.table in (SAME, FLIPPED) or math.prod(piece.shape) < 16 * self.npu.groups:
            return piece
        if max(sweep.count for sweep in self._sweeps(piece, output, piece.image)) > narrow:
            return piece
        plain = replace(piece, table=SAME).alone()
        order = plain.order
        if image_for("", piece.shape, order).row_bytes < 2 * self.npu.groups:
            return piece
        self.origin(plain, names)
        self.origin(mapped := self.dense(plain).mapped(piece.table, plain.dtype), names)
        return replace(self.copy(mapped, order).pieces[0], box=piece.box)

    def _sweeps(self, piece: Piece, output: Operand, stored: Image) -> Iterator[Sweep]:
        groups, output = self.npu.groups, output.within(piece.box)
        if not piece.image:  # A copy of nothing but padding.
            for sweep in nest(groups, piece.shape, [output, output], {"pad": piece.table[0]}):
                nowhere = sweep.source._replace(image=stored, y=0, y_step=0, x=0, x_step=0)
                yield replace(sweep, source=nowhere, valid_rows=range(0))
        elif piece.table in (SAME, FLIPPED):
            yield from nest(groups, piece.shape, [output, Operand.of(piece)], {"flip": int(piece.table == FLIPPED)})
        else:
            arithmetic = Arithmetic(np.zeros(1, np.int64), BYTES, piece.table)
            filters = alike(arithmetic, np.ones(1, np.int8))
            yield from nest(groups, piece.shape, [output, Operand.of(piece)], arithmetic.settings, filters)

    def broadcast(self, value: Value, shape: Shape) -> Value:
        if len(value.shape) < len(shape):
            value = self.reshaped(value, (*[1] * (len(shape) - len(value.shape)), *value.shape))
        for axis, size in enumerate(shape):
            value = value if value.shape[axis] == size else value.taken(axis, np.zeros(size, np.int64))
        return value
