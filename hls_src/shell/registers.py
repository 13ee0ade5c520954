"""The register map. The RTL, the C header, the manual's table and the Python driver all come from here."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from dexgen.codes import LEVEL_BITS
from dexgen.errors import BadInput
from dexgen.shell.shape import MAX_STRIDE, RESCALE_BITS, RESCALE_SHIFT_BITS, SIZE_BITS, STEP_BITS

ADDRESS_BITS, WORD_BITS = 8, 32


class Operation(enum.IntEnum):
    CONVOLVE = 0
    UPSAMPLE = 1
    ADD = 2


class Error(enum.IntEnum):
    NONE = 0
    OPERATION = 1
    SIZE = 2
    WINDOW = 3
    FAN_IN = 4
    BUFFER = 5
    RECORD = 6
    FRAMING = 7
    CANCELLED = 8


ERROR_BITS = 4
ERRORS = {
    Error.OPERATION: "the operation is unknown, or needs a front end that was left out",
    Error.SIZE: "the height, width or channels are zero, or the padded image is smaller than the kernel",
    Error.WINDOW: "the kernel, stride or padding is out of range",
    Error.FAN_IN: "a window has more operands than the engine has lanes",
    Error.BUFFER: "the image does not fit the activation buffer, or a row the front end's line buffers",
    Error.RECORD: "the weight stream holds a record that this design does not know",
    Error.FRAMING: "tlast came early, or not with a stream's last beat",
    Error.CANCELLED: "the operation was cancelled",
}


@dataclass(frozen=True)
class Field:
    name: str
    low: int
    width: int
    meaning: str
    signed: bool = False

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low

    def place(self, value: int) -> int:
        least = -(1 << self.width - 1) if self.signed else 0
        if not least <= value < least + (1 << self.width):
            raise BadInput(f"{self.name} must be from {least} to {least + (1 << self.width) - 1}, not {value}")
        return int(value) << self.low & self.mask


@dataclass(frozen=True)
class Register:
    """A `descriptor` register refuses writes while the shell is busy. A `command` bit acts once, and reads 0."""

    name: str
    offset: int
    kind: Literal["status", "command", "setting", "descriptor", "counter"]
    fields: tuple[Field, ...]

    def pack(self, values: Mapping[str, int]) -> int:
        """The word that holds `values`. A field that is left out is zero."""
        return sum(field.place(values.get(field.name, 0)) for field in self.fields)

    def unpack(self, word: int) -> dict[str, int]:
        """The fields of `word`, unsigned."""
        return {field.name: (word & field.mask) >> field.low for field in self.fields}


def _scale(name: str, offset: int) -> Register:
    multiplier = Field(f"multiplier_{name}", 0, RESCALE_BITS, f"Front end: multiplier of tensor {name.upper()}")
    use = "; of the sum, in an addition" if name == "a" else ""
    shift = Field(f"shift_{name}", 16, RESCALE_SHIFT_BITS, f"Right shift of the product{use}")
    return Register(f"SCALE_{name.upper()}", offset, "descriptor", (multiplier, shift))


_SIDES = ("top", "left", "bottom", "right")
COUNTERS = {
    "clocks": "Clocks for which the shell was busy",
    "stalls": "Clocks in which it waited for an input stream, or the result stream held it back",
    "transactions": "Results of the engines",
    "cycles": "Their cycles, as the engine counts them",
    "exits_end": "Transactions that END stopped",
    "exits_sign": "Transactions that the sign decision stopped",
    "exits_prune": "Transactions that were pruned",
    "exits_skip": "Transactions whose last digits were skipped",
    "bank_reads": "Reads of one plane of one pixel from the activation buffer",
}

REGISTERS = (
    Register("IDENTITY", 0x00, "status", (Field("identity", 0, WORD_BITS, "A checksum of the design's parameters"),)),
    Register(
        "CONTROL",
        0x04,
        "command",
        (
            Field("start", 0, 1, "Clear the flags and counters, and run the descriptor. Ignored while busy"),
            Field("cancel", 1, 1, "Stop the running operation"),
            Field("acknowledge", 2, 1, "Clear `done` and `error`, and so the interrupt"),
        ),
    ),
    Register(
        "STATUS",
        0x08,
        "status",
        (
            Field("busy", 0, 1, "An operation is running"),
            Field("done", 1, 1, "It ended, and its last result has left"),
            Field("error", 8, ERROR_BITS, "Why it failed; 0 if it did not"),
        ),
    ),
    Register("INTERRUPT", 0x0C, "setting", (Field("irq_enable", 0, 1, "Raise `irq` while `done` or `error` is set"),)),
    Register(
        "OPERATION",
        0x10,
        "descriptor",
        (
            Field("operation", 0, 8, ", ".join(f"{kind.value} {kind.name.lower()}" for kind in Operation)),
            Field("raw", 8, 1, "Give each accumulator as it is, with its exit and cycles"),
            Field("is_signed", 9, 1, "A convolution's input is int8, not uint8"),
            Field("last_part", 16, STEP_BITS, "`parallel` only: a pixel is this many parts of `channels`, plus one"),
        ),
    ),
    Register(
        "SIZE",
        0x14,
        "descriptor",
        (Field("height", 0, SIZE_BITS, "Rows of the input"), Field("width", 16, SIZE_BITS, "Columns of the input")),
    ),
    Register(
        "CHANNELS",
        0x18,
        "descriptor",
        (
            Field("channels", 0, SIZE_BITS, "Channels of the input; in the front end, of tensor A"),
            Field("channels_b", 16, SIZE_BITS, "Channels of tensor B in an upsampling; may be 0"),
        ),
    ),
    Register(
        "WINDOW",
        0x1C,
        "descriptor",
        (
            Field("kernel", 0, 8, "1 or 3"),
            Field("stride_y", 8, 8, f"1 to {MAX_STRIDE}, and at most the kernel"),
            Field("stride_x", 16, 8, "Likewise"),
            Field("pad_value", 24, 8, "The byte that fills the padding"),
        ),
    ),
    Register(
        "PADDING",
        0x20,
        "descriptor",
        tuple(Field(f"pad_{side}", 8 * i, 8, "Less than the kernel") for i, side in enumerate(_SIDES)),
    ),
    Register(
        "LEVELS",
        0x24,
        "descriptor",
        (
            Field("zero_point", 0, LEVEL_BITS, "Added to a result after rounding; signed", signed=True),
            Field("low", 10, LEVEL_BITS, "The least result; signed", signed=True),
            Field("high", 20, LEVEL_BITS, "The greatest result; signed", signed=True),
        ),
    ),
    _scale("a", 0x28),
    _scale("b", 0x2C),
    *(
        Register(name.upper(), 0x40 + 4 * i, "counter", (Field(name, 0, WORD_BITS, meaning),))
        for i, (name, meaning) in enumerate(COUNTERS.items())
    ),
)
BY_NAME = {register.name: register for register in REGISTERS}
FIELDS = {field.name: field for register in REGISTERS for field in register.fields}


def of_kind(kind: str) -> list[Register]:
    return [register for register in REGISTERS if register.kind == kind]
