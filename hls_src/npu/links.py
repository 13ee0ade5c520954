"""What passes between the NPU's blocks."""

from __future__ import annotations

from dexgen.hdl import Flow, Stream
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu


def _span(npu: Npu) -> dict[str, int]:
    """`count` bytes from `address`, 1 to a word of them. The first is at byte `offset` of the data, which wraps."""
    return {"address": npu.address_bits + 1, "count": npu.word_bytes.bit_length(), "offset": _byte_bits(npu)}


def _byte_bits(npu: Npu) -> int:
    return (npu.word_bytes - 1).bit_length()


def sram_read(npu: Npu) -> Stream:
    """A request, which `sram_data` answers `READ_LATENCY` clocks after it is taken."""
    return Stream(**_span(npu))


def sram_data(npu: Npu) -> Flow:
    """Bytes that were not asked for may be anything."""
    return Flow(data=8 * npu.word_bytes)


def weight_read(npu: Npu) -> Stream:
    """The first `count` bytes of the word at `address`, a multiple of the word, and with `both` those of the next.

    `weight_data` answers it `WEIGHT_LATENCY` clocks after it is taken.
    """
    return Stream(**_span(npu), both=1)


def weight_data(npu: Npu) -> Flow:
    """The two words. Bytes that were not asked for are zero, and so are all while `valid` is low."""
    return Flow(data=16 * npu.word_bytes)


def sram_write(npu: Npu) -> Stream:
    """Any read that is taken after it sees what it wrote."""
    return Stream(**_span(npu), data=8 * npu.word_bytes)


def pieces(npu: Npu) -> Stream:
    """From the gatherer to the array: parts of beats, with padding, `flip` and `skip` applied.

    In a convolution a piece fills `count` lanes from lane `position` on, and lane i's byte is byte i of `data`, modulo
    the word. In a depthwise pass it is tap number `position` of `count` groups, and group i's is byte i. A beat's
    pieces come in rising order from position 0. Other bytes of `data` are zero, as are lanes that no piece fills.
    `last` ends a beat. With it, `closing` ends the pass, so that the next beat needs the next weights.

    A depthwise beat of 3 by 3 taps that `slides` keeps the last beat's taps, except in the one or two columns of
    positions that its pieces replace, row by row. Its tap in row r and column c is at position
    3 r + (c + `turn`) mod 3. In all other beats `turn` is zero.
    """
    return Stream(
        data=8 * npu.word_bytes,
        position=(npu.beat - 1).bit_length(),
        count=npu.word_bytes.bit_length(),
        depthwise=1,
        is_signed=1,
        last=1,
        closing=1,
        slides=1,
        turn=2,
    )


def sums(npu: Npu) -> Stream:
    """From the array to the requantizers: each pixel's sums in filter order, in as many beats as its filters need.

    `mode` is still to be applied. An output that has left is 0, or 1 if it left upwards in sign mode.
    """
    return Stream(values=ACCUMULATOR_BITS * npu.requantizers)
