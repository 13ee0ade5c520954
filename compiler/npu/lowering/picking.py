"""Narrow pixels that lie apart, or lack some channels, packed into whole words by a convolution of zeros and ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dexgen.compiler.npu.lowering.arithmetic import Arithmetic, Ints
from dexgen.compiler.npu.lowering.values import Value
from dexgen.compiler.npu.stages import Access, Image, Sweep, Taps
from dexgen.npu.commands import Opcode

_WIDEST_GAP = 8
"""Pixels that are at most this many bytes apart are read in one run, with whatever lies between them."""


class Picking(NamedTuple):
    """A result of a wide pixel is the input that its `weights` pick, or else its byte in `fills`."""

    rows: int
    columns: int
    source: Access
    taps: Taps
    weights: Ints
    fills: Ints

    def sweep(self, output: Image, arithmetic: Arithmetic, sign: int = 1, second: Image | None = None) -> Sweep:
        """The sum is `sign` times the byte as it is read, plus the bias. `second` lies as `output` does."""
        count = len(self.weights)
        filters = arithmetic.filters(sign * self.weights, np.zeros(count, np.intp))
        stored = (self.fills ^ 128 * arithmetic.own.get("flip", 0)).astype(np.uint8)
        levels = stored.view(np.int8 if arithmetic.own.get("is_signed") else np.uint8).astype(np.int64)
        filters = replace(filters, bias=filters.bias + sign * np.where(self.weights.any(axis=1), 0, levels))
        written = Access(output, x_step=count)
        other = Access(Image(second.storage, self.rows), x_step=count) if second else None
        parts = (self.source, self.taps, written, filters, other)
        return Sweep(Opcode.CONVOLVE, self.rows, self.columns, count, *parts, settings=arithmetic.settings)


def picking(groups: int, value: Value, order: Sequence[int]) -> Picking | None:
    """For an image in `order` whose pixels fit a word, if it is one stored piece with only channels added.

    It picks the stored bytes: the piece's table is the caller's.
    """
    value = value.transposed(order)
    stored = [piece for piece in value.pieces if piece.image]
    if len(order) < 4 or len(stored) != 1 or value.shape[-1] > groups or stored[0].shape[:-1] != value.shape[:-1]:
        return None
    (piece,), (*outer, width, channels) = stored, value.shape
    rows = math.prod(outer)
    lines = piece.alone().reshaped((rows, *piece.shape[-2:]))
    assert piece.image
    if not lines or any(other.shape[:-1] != piece.shape[:-1] for other in value.pieces):
        return None
    (row_step, x_step, step), row_bytes = lines.pieces[0].strides, piece.image.row_bytes
    (y, x), run = divmod(piece.offset, row_bytes), (piece.shape[-1] - 1) * step + 1
    if (rows > 1 and row_step % row_bytes) or x + (width - 1) * x_step + run > row_bytes or run > groups:
        return None
    pixels = max(count for count in range(1, groups // channels + 1) if width % count == 0)
    is_one_run = x_step <= max(run, _WIDEST_GAP)
    pitch = x_step if is_one_run else run
    taps = Taps(run=(pixels - 1) * pitch + run) if is_one_run else Taps(1, pixels, run, 1, x_step)
    weights, fills = np.zeros((pixels, channels, taps.fan_in), np.int64), np.zeros(channels, np.int64)
    for pixel in range(pixels):
        weights[pixel, piece.box[-1], pixel * pitch + np.arange(piece.shape[-1]) * step] = 1
    for other in value.pieces:
        fills[other.box[-1]] = other.table[0]
    source = Access(piece.image, y, row_step // row_bytes, x, pixels * x_step)
    return Picking(rows, width // pixels, source, taps, weights.reshape(-1, taps.fan_in), np.tile(fills, pixels))
