"""What passes between the gatherer's parts."""

from __future__ import annotations

from dexgen.hdl import Flow, Stream
from dexgen.npu.fields import KINDS, VIEW, command_of, field_widths
from dexgen.npu.shape import Npu

WALKED = (
    *KINDS,
    *("pixels", "columns", "filters", "fan_in", "digits", "tile"),
    *(f"source_{part}" for part in VIEW if part != "base"),
    *("x", "run", "taps", "tap_step", "tap_row_step", "y", "y_step", "tap_y_step", "height"),
)
"""The fields that the walker reads."""


def masking(npu: Npu) -> tuple[str, ...]:
    """The fields that the masks read."""
    return ("pad", "flip", "skip") if "skip" in npu.policies else ("pad", "flip")


def gather_command(npu: Npu) -> Stream:
    return command_of(npu, *dict.fromkeys((*WALKED, *masking(npu), "is_signed", "source_base", "row_bytes")))


def marks(npu: Npu) -> dict[str, int]:
    """A piece's place, as in `links.pieces`. `first` and `final_piece` mark the ends of its command."""
    place = {"position": (npu.beat - 1).bit_length(), "count": npu.word_bytes.bit_length(), "turn": 2}
    return place | dict.fromkeys(("slides", "last", "closing", "first", "final_piece"), 1)


def steps(npu: Npu) -> Flow:
    """A piece from byte `x` on, a signed number, of the row at offset `row`. That row is padding unless `in_rows`."""
    widths = field_widths(npu)
    return Flow(x=widths["x"] + 4, row=widths["source_ring"], in_rows=1, **marks(npu))


def maxima(npu: Npu) -> Stream:
    """The results of one pixel of a maximum, filter f's in byte f."""
    return Stream(data=8 * npu.word_bytes)
