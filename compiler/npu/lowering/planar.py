"""The input of a sliding window, as images of two dimensions with their channels last."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dexgen.compiler.geometry import Window
from dexgen.compiler.npu.lowering.builder import Builder
from dexgen.compiler.npu.lowering.values import FLIPPED, SAME, Value, concatenated
from dexgen.compiler.npu.lowering.windows import Axis
from dexgen.compiler.npu.stages import Image, Storage


class Planar(NamedTuple):
    image: Image
    images: int
    down: Axis
    along: Axis
    channels: int
    flipped: bool
    """Whether the stored bytes have their top bits inverted."""

    def output(self, name: str, pixel_bytes: int) -> Image:
        height = self.images * self.down.outputs
        return Image(Storage(name, height * self.along.outputs * pixel_bytes), height)


def channels_last(value: Value, window: Window) -> Value:
    return value if window.channels_last else value.transposed((0, *range(2, len(value.shape)), 1))


def as_filed(value: Value, window: Window, extra: int = 0) -> Value:
    """The inverse of `channels_last`. The last `extra` axes stay."""
    last, rank = len(value.shape) - 1 - extra, len(value.shape)
    return value if window.channels_last else value.transposed((0, last, *range(1, last), *range(last + 1, rank)))


def axes_of(window: Window, shape: tuple[int, ...]) -> list[Axis]:
    before = [first for first, _ in window.padding(shape)]
    sizes = window.space(shape), window.kernel, window.strides, window.dilations, before, window.output_space(shape)
    return list(map(Axis, *sizes))


def _unpadded(value: Value, axes: Sequence[Axis], fill: int) -> tuple[Value, Sequence[Axis]]:
    """`value` less a border of the level `fill`, which the axes then take as padding."""
    stored = [piece for piece in value.pieces if piece.image or piece.table[0] != fill & 255]
    if len(stored) != 1 or any(own.step > 1 for own in stored[0].box):
        return value, axes
    piece = stored[0]
    inner = replace(piece.alone(), dtype=value.dtype)
    if (inner.shape[0], inner.shape[-1]) != (value.shape[0], value.shape[-1]):
        return value, axes
    spans = zip(axes, piece.box[1:-1], strict=True)
    return inner, [axis._replace(size=len(own), before=axis.before + own.start) for axis, own in spans]


def unrolled(builder: Builder, value: Value, axis: Axis, groups: int, fill: int) -> Value:
    """Without the outermost axis of space: its outputs become images, and its taps more channels of each group."""
    images, _, *space, channels = value.shape
    split = builder.reshaped(value, (images, axis.size, *space, groups, 1, channels // groups))
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    places = (starts + tap * axis.dilation for tap in range(axis.kernel))
    taps = [split.taken(1, np.where((at >= 0) & (at < axis.size), at, -1), fill) for at in places]
    joined = concatenated(taps, len(split.shape) - 2)
    whole = builder.copy(joined, tuple(range(len(joined.shape))), math.prod(joined.shape[:-4]))
    return builder.reshaped(whole, (images * axis.outputs, *space, channels * axis.kernel))


def planar(builder: Builder, value: Value, axes: Sequence[Axis], fill: int) -> Planar:
    """`value` is (images, *space, channels), with one or two `axes` of space. `fill` is the level of padding."""
    value, axes = _unpadded(value, axes, fill)
    order = range(len(value.shape))
    if not (flipped := value.fills(order) and value.pieces[0].table == FLIPPED):
        value = builder.dense(value, order)
    (piece,), images = value.pieces, value.shape[0]
    assert piece.image
    assert flipped or piece.table == SAME
    down, along = (*axes, Axis.plain(1))[:2]
    if down == Axis.plain(down.size):  # No window has parts of two rows, so all images can be one.
        down, images = Axis.plain(images * down.size), 1
    return Planar(Image(piece.image.storage, images * down.size), images, down, along, value.shape[-1], flipped)
