"""The records of `network.bin`. Its writer, its reader and the C runtime's header all take them from here.

Everything is little-endian, and every offset counts from the file's start. Stored files must go on opening, so a
record or a code never changes within a version.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

MAGIC = int.from_bytes(b"DXGN", "little")
VERSION = 1
MOST_AXES = 8
CHECKED_FROM = 16
"""The checksum covers the file from this byte on: all that follows the magic, the version, the size and itself."""
MOST_BYTES = 2**32 - 128
"""Of the file, and of the arena."""


class Type(enum.IntEnum):
    """An element has `1 << (type & 3)` bytes. OTHER is what only host nodes can handle, such as strings."""

    INT8 = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    UINT8 = 4
    UINT16 = 5
    UINT32 = 6
    UINT64 = 7
    FLOAT16 = 9
    FLOAT32 = 10
    FLOAT64 = 11
    BOOL = 12
    OTHER = 16

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> Type:
        return cls.__members__.get(dtype.name.upper(), cls.OTHER)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object if self is Type.OTHER else self.name.lower())


class Place(enum.IntEnum):
    """Where a tensor lies: in a buffer that the runtime's caller gives, in the arena, or in the file."""

    CALLER = 0
    ARENA = 1
    FILE = 2


class Kind(enum.IntEnum):
    """What a conversion does."""

    COPY = 0
    TRANSPOSE = 1
    LOOKUP = 2
    QUANTIZE = 3
    DEQUANTIZE = 4
    SCALE = 5
    ARGMAX = 6
    SOFTMAX = 7


class Role(enum.IntEnum):
    """The caller writes the even ones, and reads the odd ones."""

    INPUT = 0
    OUTPUT = 1
    FROM_HOST = 2
    TO_HOST = 3


class Member(NamedTuple):
    name: str
    meaning: str
    dtype: str = "<u4"
    count_: int = 1


@dataclass(frozen=True)
class Record:
    """Its members need no padding, so it is also a C struct."""

    name: str
    meaning: str
    members: tuple[Member, ...]

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(m.name, m.dtype, (m.count_,) if m.count_ > 1 else ()) for m in self.members])

    def pack(self, **values: Any) -> bytes:
        return np.array(tuple(values[member.name] for member in self.members), self.dtype).tobytes()


ENTRY = Record(
    "entry",
    "A program: what the NPU runs from one start to its interrupt",
    (
        Member("clocks", "An upper bound, with the memory that the header states", "<u8"),
        Member("offset", "Of its commands"),
        Member("computes", "Commands in the first list"),
        Member("loads", "Commands in the second list"),
        Member("stores", "Commands in the third list"),
    ),
)
GAP = Record(
    "gap",
    "Gap i lies before program i, and one more follows the last",
    (Member("nodes", "Text with a line for each node that the host must run there, or 0 if there are none"),),
)
TENSOR = Record(
    "tensor",
    "An array. Its element at an index lies index . strides bytes after its first",
    (
        Member("name", "Its name in the model, as text"),
        Member("name_bytes", "Without the closing zero"),
        Member("type", "A Type"),
        Member("place", "A Place"),
        Member("offset", "Of its first element in the arena or the file"),
        Member("bytes", "From its first element to the end of its last"),
        Member("elements", "The product of its shape"),
        Member("dense", "1 if it is in row-major order with no gaps, as all of the caller's are"),
        Member("scale", "A real value is scale * (level - zero_point). It is 0 if the model gives none", "<f4"),
        Member("zero_point", "The level of zero", "<i4"),
        Member("rank", "Its axes"),
        Member("shape", "The size of each", count_=MOST_AXES),
        Member("strides", "Bytes from an element to the next along each", count_=MOST_AXES),
    ),
)
CONVERSION = Record(
    "conversion",
    "A step at the network's edge. It takes its tensors' elements in row-major order",
    (
        Member("kind", "A Kind"),
        Member("source", "A tensor's number. In a transposition its axes are in the new order already"),
        Member("target", "A tensor's number"),
        Member("operand", "Lookup: the table of 256 bytes. Scale: a float64 for each element. Otherwise the source"),
        Member("scale", "Quantize and dequantize: the scale. Softmax: what its inputs are multiplied by", "<f4"),
        Member("zero_point", "Quantize and dequantize: the zero point", "<i4"),
        Member("axes", "Softmax and argmax: a bit for each, all adjacent. Transpose: the order, four bits an axis"),
    ),
)
PORT = Record(
    "port",
    "A tensor that the caller writes or reads. The model's inputs come first, and then its outputs",
    (
        Member("role", "A Role"),
        Member("gap", "Where it is written or read"),
        Member("tensor", "The number of the caller's tensor"),
        Member("stored", "The number of the tensor at the other end of the conversions, or with none the same"),
        Member("first", "The number of its first conversion"),
        Member("conversions", "How many it has. When it is written each starts from it; when read, they form a chain"),
    ),
)
TABLES = {"entries": ENTRY, "gaps": GAP, "ports": PORT, "tensors": TENSOR, "conversions": CONVERSION}
HEADER = Record(
    "header",
    "The start of the file. Text is UTF-8 that ends in a zero byte, and so does the file",
    (
        Member("magic", "The letters DXGN"),
        Member("version", "Of the file's format"),
        Member("bytes", "The size of the file"),
        Member("checksum", "The CRC-32 of all that follows, as zlib has it"),
        Member("identity", "What the NPU's register of this name must hold: the version of its commands"),
        Member("design", "Likewise: the digest of its parameters"),
        Member("parameters", "Those parameters, as JSON text"),
        Member("origin", "JSON text with the model's digest and the version of dexgen"),
        Member("arena_bytes", "The size of the arena"),
        Member("shared_bytes", "The part of it that the NPU uses. The rest is for conversions"),
        Member("sram_bytes", "The most SRAM that a program uses"),
        Member("memory_latency", "Clocks to read the memory that the bounds are for"),
        Member("memory_bytes_per_clock", "And its bandwidth", "<f8"),
        Member("inputs", "How many the model has"),
        Member("outputs", "How many the model has"),
        *(
            member
            for name in TABLES
            for member in (Member(name, f"Offset of the table of {name}"), Member(f"{name}_count", "Its length"))
        ),
    ),
)
