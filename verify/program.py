"""What goes in at a design's ports and what comes out, in a form that every bench can play.

Every top module has `clk`, a synchronous `rst`, and channels. Channel `c` has the ports `c_valid`, `c_ready`
and one `c_<field>` for each field; a beat moves on a rising edge with both valid and ready high. An output
channel without a ready port is a monitor, which cannot be held back. Results leave on the channel `out`.

A field's values are an array with one row a beat: integers, or for a field of over 64 bits, a 2-D array
of little-endian bytes, as `pack` makes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.verify.job import PLANES, Ints

Fields = Mapping[str, Ints]
RESULTS = "out"


@dataclass(frozen=True, eq=False)
class Beats:
    """Beats for one input channel. A field that is left out is zero; one the design lacks is ignored."""

    channel: str
    fields: Fields

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))


@dataclass
class Program:
    """Input beats in the order they are offered, each from the clock after the last one was taken.

    The program ends when all are taken and `results` beats have left on `out`.
    `patience` is the most clocks a working design may go without moving any beat.
    """

    results: int = 0
    runs: list[tuple[Beats, int, int]] = field(default_factory=list)
    patience: int = 1000

    def send(self, beats: Beats, first: int = 0, count: int | None = None) -> None:
        """Append `count` of `beats` (the rest, by default) from row `first`. They are shared, not copied."""
        self.runs.append((beats, first, len(beats) - first if count is None else count))


@dataclass(frozen=True)
class Trace:
    """The output beats of one program, by channel and field, and the clocks it took.

    Fields are raw bits: uint64, or bytes for one of over 64 bits. Each channel also has a field `clock`:
    the rising edge, counted from the program's first, on which the beat moved.
    """

    channels: Mapping[str, Mapping[str, NDArray[Any]]]
    clocks: int


class Player(ABC):
    """A simulator of one design's ports, which plays each program from reset and with no stalls."""

    copies = 1
    """How many programs it plays in the time of one."""

    @abstractmethod
    def play_together(self, programs: Sequence[Program]) -> list[Trace]:
        """A trace for each of up to `copies` programs. Raises `Misbehaved` if any of them hangs or runs on."""

    def play(self, program: Program) -> Trace:
        return self.play_together([program])[0]


def pack(bits: NDArray[Any]) -> NDArray[np.uint8]:
    """Rows of bits, least significant first, as rows of bytes."""
    return np.packbits(bits, axis=-1, bitorder="little")


def bit_planes(words: Ints) -> NDArray[np.uint8]:
    """(..., N) bytes as (..., 8, N) bits; plane j holds bit j of each byte."""
    shifts = np.arange(PLANES, dtype=np.uint8)[:, None]
    return (words.astype(np.uint8)[..., None, :] >> shifts) & np.uint8(1)


def top_plane_first(x: Ints) -> NDArray[np.uint8]:
    """Each row of bytes as eight packed rows of bits."""
    planes = np.stack([pack(x & np.uint8(1 << bit)) for bit in reversed(range(PLANES))], axis=1)
    return planes.reshape(len(x) * PLANES, -1)


def background(shape: tuple[int, ...], noise: np.random.Generator | None) -> NDArray[np.uint8]:
    """Bytes that the hardware must ignore."""
    return np.zeros(shape, np.uint8) if noise is None else noise.integers(0, 256, shape, np.uint8)


def to_signed(raw: NDArray[Any], width: int) -> NDArray[np.int64]:
    """Raw `width`-bit words read as two's complement."""
    return (raw.astype(np.int64) << (64 - width)) >> (64 - width)
