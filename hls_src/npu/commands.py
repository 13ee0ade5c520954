"""The command format. The RTL, the compiler, the simulator, the C header and the manual all take it from here.

A program is three lists of commands, which run side by side and each in order: computes, loads and stores.
A command's fields lie one after another from bit 0, little-endian, and the bits that are left must be zero.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ADDRESS_BITS = 22
"""Of an address or a length in the largest SRAM. A design's own are `Npu.address_bits`, or one more for a length."""
COUNT_BITS = 24
"""Of the number of commands in a list."""
MOST_DIGITS = 4
"""Of a weight, in one compute."""
SIZE_BITS = 16


class Opcode(enum.IntEnum):
    """Zero is none, so that memory which holds no program is found out."""

    CONVOLVE = 1
    DEPTHWISE = 2
    MAXIMUM = 3
    LOAD = 4
    STORE = 5


class Combine(enum.IntEnum):
    """What a requantizer does with a second operand."""

    NONE = 0
    ADD = 1
    MULTIPLY = 2


class Region(enum.IntEnum):
    """The two ranges of external memory that a program may touch. It may write only the arena."""

    NETWORK = 0
    ARENA = 1


class Field(NamedTuple):
    name: str
    bits: int
    meaning: str
    signed: bool = False

    @property
    def values(self) -> range:
        least = -(1 << self.bits - 1) if self.signed else 0
        return range(least, least + (1 << self.bits))


@dataclass(frozen=True)
class Format:
    """Commands of `size` bytes. In Python, a list of them is a record array with an int64 for each field."""

    name: str
    size: int
    fields: tuple[Field, ...]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The bits of each field."""
        ends = np.cumsum([field.bits for field in self.fields]).tolist()
        return {field.name: slice(end - field.bits, end) for field, end in zip(self.fields, ends, strict=True)}

    @property
    def used_bits(self) -> int:
        return sum(field.bits for field in self.fields)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(field.name, np.int64) for field in self.fields])

    def records(self, commands: Sequence[Mapping[str, int]]) -> NDArray[np.void]:
        """`commands` as a record array. A field that is left out is zero."""
        blank = dict.fromkeys(self.spans, 0)
        return np.array([tuple({**blank, **command}.values()) for command in commands], self.dtype)

    def encode(self, commands: NDArray[np.void]) -> bytes:
        """Raises `OverflowError` if a value does not fit its field."""
        bits = np.zeros((len(commands), 8 * self.size), np.uint8)
        for field in self.fields:
            values, allowed = commands[field.name], field.values
            if len(wrong := values[(values < allowed.start) | (values >= allowed.stop)]):
                raise OverflowError(f"{field.name} must be from {allowed.start} to {allowed[-1]}, not {wrong[0]}")
            bits[:, self.spans[field.name]] = values[:, None] >> np.arange(field.bits) & 1
        return np.packbits(bits, axis=1, bitorder="little").tobytes()

    def decode(self, content: bytes) -> NDArray[np.void]:
        bits = np.unpackbits(np.frombuffer(content, np.uint8).reshape(-1, self.size), axis=1, bitorder="little")
        commands = np.zeros(len(bits), self.dtype)
        for field in self.fields:
            weights = 1 << np.arange(field.bits)
            weights[-1] *= -1 if field.signed else 1
            commands[field.name] = bits[:, self.spans[field.name]] @ weights
        return commands


def _view(name: str, what: str) -> tuple[Field, ...]:
    """Where an image lies in the SRAM. Its rows may go round a ring, so that a few of them can stand for all."""
    return (
        Field(f"{name}_base", ADDRESS_BITS, f"Address of {what}, less the offsets below"),
        Field(f"{name}_ring", ADDRESS_BITS + 1, "Offsets of rows are taken modulo this"),
        Field(f"{name}_row", ADDRESS_BITS, "Offset of the first row; less than the ring"),
        Field(f"{name}_row_step", ADDRESS_BITS, "Added for each row of pixels; less than the ring"),
        Field(f"{name}_pixel_step", ADDRESS_BITS, "Added for each column of pixels"),
    )


_HEAD = (
    Field("opcode", 3, "1 convolve, 2 depthwise, 3 maximum, 4 load, 5 store"),
    Field("after_computes", COUNT_BITS, "It starts once this many computes have finished"),
    Field("after_loads", COUNT_BITS, "And this many loads"),
    Field("after_stores", COUNT_BITS, "And this many stores"),
)

COMPUTE = Format(
    "compute",
    128,
    (
        *_HEAD,
        Field("pixels", SIZE_BITS, "Windows to work on, row after row"),
        Field("columns", SIZE_BITS, "Pixels in a row"),
        Field("filters", 8, "Groups in use: the results of each pixel"),
        Field("fan_in", SIZE_BITS, "Elements of a window"),
        Field("digits", 3, "Digits of each weight, 1 to 4"),
        Field("tile", 7, "Pixels that go through the passes together"),
        Field("begin", 1, "Sums start from the bias, and not from what the last command left"),
        Field("end", 1, "Sums go to the requantizers, and are not left for the next command"),
        *_view("source", "the input"),
        Field("x", ADDRESS_BITS + 2, "The first window's first byte in its row", signed=True),
        Field("run", SIZE_BITS, "Convolve: adjacent bytes that make one tap"),
        Field("taps", SIZE_BITS, "Taps in a row of the window"),
        Field("tap_step", ADDRESS_BITS, "Added to x for each of them"),
        Field("tap_row_step", ADDRESS_BITS, "Added to the row's offset for each row of the window; less than the ring"),
        Field("row_bytes", ADDRESS_BITS + 1, "An x below zero, or from this on, is padding"),
        Field("y", SIZE_BITS + 1, "The first window's first row", signed=True),
        Field("y_step", SIZE_BITS, "Added to y for each row of pixels"),
        Field("tap_y_step", SIZE_BITS, "Added to y for each row of the window"),
        Field("height", SIZE_BITS, "A y below zero, or from this on, is padding"),
        Field("pad", 8, "The byte that stands for padding"),
        Field("flip", 1, "Invert the top bit of each input, padding too"),
        Field("is_signed", 1, "Inputs are then int8, and not uint8"),
        Field("skip", 3, "Low planes that are dropped"),
        Field("weights", ADDRESS_BITS, "Address of the biases and weights"),
        Field("mode", 2, "0 linear, 1 relu, 2 sign"),
        Field("exits", 1, "An output leaves the last pass once its result is certain"),
        Field("prune", 1, "It also leaves, as 0, once it is certain to be small"),
        Field("prune_level", 5, "Small is under 2 to the power of this"),
        Field("raw", 1, "Write each result as an int32, with no requantization"),
        Field("scales", ADDRESS_BITS, "Address of the multipliers and shifts"),
        Field("zero_point", 9, "Of the output", signed=True),
        Field("low", 9, "The least output", signed=True),
        Field("high", 9, "The greatest output", signed=True),
        Field("lookup", 1, "Replace each output by its entry in the table"),
        Field("table", ADDRESS_BITS, "Address of the table's 256 bytes"),
        Field("combine", 2, "0 no second operand, 1 add it, 2 multiply by it"),
        *_view("second", "the second operand"),
        Field("second_is_signed", 1, "It is int8, and not uint8"),
        Field("second_is_shared", 1, "One byte serves all of a pixel's filters"),
        Field("second_zero_point", 9, "Taken off it", signed=True),
        Field("second_multiplier", 21, "Add: what it is then multiplied by", signed=True),
        *_view("output", "the output"),
    ),
)

TRANSFER = Format(
    "transfer",
    32,
    (
        *_HEAD,
        Field("region", 1, "0 the network, 1 the arena"),
        Field("offset", 32, "Of the first byte in that region"),
        Field("address", ADDRESS_BITS, "Of the first byte in the SRAM"),
        Field("run", ADDRESS_BITS + 1, "Adjacent bytes in a run"),
        Field("runs", SIZE_BITS, "Runs to move"),
        Field("offset_step", 32, "Added to the offset for each run"),
        Field("address_step", ADDRESS_BITS, "Added to the address for each run"),
    ),
)


@dataclass(frozen=True, eq=False)
class Program:
    """The three lists, as record arrays of `COMPUTE`, `TRANSFER` and `TRANSFER`. In memory they follow each other."""

    computes: NDArray[np.void]
    loads: NDArray[np.void]
    stores: NDArray[np.void]

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self.computes), len(self.loads), len(self.stores)

    def encode(self) -> bytes:
        return COMPUTE.encode(self.computes) + TRANSFER.encode(self.loads) + TRANSFER.encode(self.stores)

    @classmethod
    def decode(cls, content: bytes, computes: int, loads: int, stores: int) -> Program:
        """From the start of `content`."""
        first = computes * COMPUTE.size
        transfers = TRANSFER.decode(content[first : first + (loads + stores) * TRANSFER.size])
        return cls(COMPUTE.decode(content[:first]), transfers[:loads], transfers[loads:])
