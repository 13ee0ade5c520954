"""A network as the NPU sees it: stages that write images, with no addresses and no tiling yet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.commands import Opcode
from dexgen.npu.shape import DIGIT_BITS


@dataclass(frozen=True, eq=False)
class Storage:
    """Bytes that one stage, or the host, writes. A constant has its `content` instead."""

    name: str
    size: int
    content: bytes | None = None


class Image(NamedTuple):
    """A storage as rows with no gaps. Stages can run in stripes through one only if all cut it into the same rows."""

    storage: Storage
    height: int

    @property
    def row_bytes(self) -> int:
        return self.storage.size // self.height


class Access(NamedTuple):
    """The pixel in row r and column c is at byte `x + c * x_step` of the image's row `y + r * y_step`.

    No step is negative.
    """

    image: Image
    y: int = 0
    y_step: int = 1
    x: int = 0
    x_step: int = 0


class Taps(NamedTuple):
    """A window, from its pixel on: `rows` by `columns` taps, `y_step` rows and `x_step` bytes apart.

    In a convolution each tap is `run` adjacent bytes. Otherwise it is a byte for each filter, and `run` is 1.
    """

    rows: int = 1
    columns: int = 1
    run: int = 1
    y_step: int = 1
    x_step: int = 0

    @property
    def fan_in(self) -> int:
        return self.rows * self.columns * self.run


@dataclass(frozen=True, eq=False)
class Filters:
    """The constants of up to one filter for each group. Sweeps that share this object share its bytes in memory.

    `weights` is (filters, fan-in), in the window's order, and under 2**28 in size: beyond 127 they take several digits.
    A sum is `inputs @ weights.T + bias`, and must fit int32. With `raw` results there is no multiplier and no shift.
    """

    weights: NDArray[np.integer[Any]]
    bias: NDArray[np.int64]
    multiplier: NDArray[np.int64] | None = None
    shift: NDArray[np.int64] | None = None
    table: bytes | None = None

    @cached_property
    def digits(self) -> int:
        largest = max(int(self.weights.max()), -int(self.weights.min()), 1)
        return -(-largest.bit_length() // DIGIT_BITS)


@dataclass(frozen=True, eq=False)
class Sweep:
    """`count` results for each of `rows` by `columns` pixels: a compute command, were the SRAM large enough.

    Whatever a window has outside `valid_rows` and `valid_bytes` of its image is padding; None is all of the image.
    `settings` has the command's fields that depend on no address, order or `filters`: pad, flip, is_signed, skip, mode,
    exits, prune, prune_level, raw, zero_point, low, high, combine, and the second operand's four. Others are zero.
    """

    opcode: Opcode
    rows: int
    columns: int
    count: int
    source: Access
    taps: Taps
    output: Access
    filters: Filters | None = None
    """None in a maximum."""
    second: Access | None = None
    valid_rows: range | None = None
    valid_bytes: range | None = None
    settings: Mapping[str, int] = field(default_factory=dict)

    @property
    def output_bytes(self) -> int:
        """Of one pixel."""
        return self.count * (4 if self.settings.get("raw") else 1)


@dataclass(frozen=True, eq=False)
class Stage:
    """Sweeps, in any order, that together write every byte of `output` once, and never read it.

    `name` and `kind` are what reports call it: those of its layer or operator. `macs` counts only the model's own.
    """

    name: str
    kind: str
    output: Image
    sweeps: tuple[Sweep, ...]
    macs: int = 0

    @cached_property
    def known(self) -> dict[object, object]:
        """What the scheduler has worked out about it that holds on any NPU."""
        return {}

    @cached_property
    def inputs(self) -> tuple[Image, ...]:
        read = (access.image for sweep in self.sweeps for access in (sweep.source, sweep.second) if access)
        return tuple(dict.fromkeys(read))
