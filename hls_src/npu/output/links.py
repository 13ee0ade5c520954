"""What passes between the output unit's parts."""

from __future__ import annotations

from dexgen.hdl import Stream
from dexgen.npu.fields import VIEW, command_of
from dexgen.npu.shape import Npu

SECOND_BITS = 10
"""Of a byte of either kind, less a zero point."""
SECOND_FIELDS = (
    *("columns", "filters", "second_is_signed", "second_is_shared", "second_zero_point"),
    *(f"second_{part}" for part in VIEW if part != "row"),
)
"""The fields that the second operand's reader needs throughout a command."""
HELD = (
    *SECOND_FIELDS,
    *("maximum", "end", "mode", "raw", "zero_point", "low", "high", "lookup", "combine", "second_multiplier"),
    *(f"output_{part}" for part in VIEW if part != "row"),
)
"""The fields that the output unit keeps."""


def output_command(npu: Npu) -> Stream:
    return command_of(npu, *HELD, "pixels", "scales", "table", "second_row", "output_row")


def operand_request(npu: Npu) -> Stream:
    """A read, to byte 0 of the data. It may be withdrawn, as it only goes to the read port's register."""
    return Stream(address=npu.address_bits + 1, count=npu.word_bytes.bit_length())


def seconds(npu: Npu) -> Stream:
    """The second operands of one beat of sums, less their zero point."""
    return Stream(values=SECOND_BITS * npu.requantizers)


def chunks(npu: Npu) -> int:
    """The beats of sums in a pixel with a filter for every group."""
    return npu.groups // npu.requantizers
