"""An image with its windows, and its division into pieces that fit the activation buffer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dexgen.shell.shape import KERNEL, MAX_SIZE
from dexgen.verify.job import Ints


@dataclass(frozen=True)
class Picture:
    """`pixels` is (rows, columns, channels). `pads` is ((top, bottom), (left, right)), and holds `fill`."""

    pixels: Ints
    kernel: int = KERNEL
    strides: tuple[int, ...] = (1, 1)
    pads: tuple[tuple[int, int], ...] = ((0, 0), (0, 0))
    fill: int = 0

    @classmethod
    def of_windows(cls, x: Ints) -> Picture:
        """Windows that are unfolded already, as one row of pixels under a kernel of 1."""
        return cls(x[None], kernel=1)

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of windows."""
        axes = zip(self.pixels.shape, self.pads, self.strides, strict=False)
        return tuple((size + sum(pads) - self.kernel) // stride + 1 for size, pads, stride in axes)

    def windows(self) -> Ints:
        """(windows, fan-in) in raster order; a window is channel after channel, each with its taps."""
        padded = np.pad(self.pixels, (*self.pads, (0, 0)), constant_values=self.fill)
        view = sliding_window_view(padded, (self.kernel, self.kernel), (0, 1))
        return np.asarray(view[:: self.strides[0], :: self.strides[1]].reshape(math.prod(self.shape), -1))

    def crop(self, rows: range, columns: range) -> Picture:
        """The picture of just those windows."""
        spans, pads = [], []
        for wanted, size, (before, _), stride in zip(
            (rows, columns), self.pixels.shape, self.pads, self.strides, strict=False
        ):
            first, end = wanted[0] * stride - before, wanted[-1] * stride + self.kernel - before
            spans.append(slice(max(first, 0), min(end, size)))
            pads.append((max(-first, 0), max(end - size, 0)))
        return replace(self, pixels=self.pixels[spans[0], spans[1]], pads=tuple(pads))

    def _cells(self, axis: int, windows: int) -> int:
        """The most cells that so many windows span."""
        stored = min((windows - 1) * self.strides[axis] + self.kernel, self.pads[axis][0] + self.pixels.shape[axis])
        return -(-stored // self.kernel)

    def _most(self, axis: int, cells: int) -> int:
        """The most windows within `cells`."""
        cells, whole = min(cells, MAX_SIZE // self.kernel), self.shape[axis]
        return whole if self._cells(axis, whole) <= cells else (cells - 1) * self.kernel // self.strides[axis] + 1

    def pieces(self, cells: int, tile: int, reload: float) -> Iterator[tuple[range, range]]:
        """The rows and columns of windows of each piece, for a buffer of `cells`.

        The split that sends the least is taken, where loading the weights once more is worth `reload` pixels.
        Pieces hold whole tiles where they can, so that the engine sees the tiles that it would without a shell.
        """
        rows, columns = self.shape

        def split(width: int) -> tuple[float, int, int]:
            width = width if width == columns else width // tile * tile or width
            height = self._most(0, cells // self._cells(1, width))
            whole_tiles = tile // math.gcd(tile, width)
            height = height if height == rows else height // whole_tiles * whole_tiles or height
            counts = -(-rows // height), -(-columns // width)
            sent = [
                n * stride + count * (self.kernel - stride)
                for n, stride, count in zip(self.shape, self.strides, counts, strict=True)
            ]
            return math.prod(sent) + reload * math.prod(counts), height, width

        widest = self._most(1, cells)
        _, height, width = min(split(widest >> halvings) for halvings in range(widest.bit_length()))
        for top in range(0, rows, height):
            for left in range(0, columns, width):
                yield range(top, min(top + height, rows)), range(left, min(left + width, columns))
