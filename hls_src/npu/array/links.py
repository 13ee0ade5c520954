"""What the array is told, and what passes between its blocks."""

from __future__ import annotations

from dexgen.blocks.decode import index_bits
from dexgen.codes import PLANES
from dexgen.hdl import Signals, Stream
from dexgen.npu.array.shape import STEP_BITS, STEPS
from dexgen.npu.commands import COMPUTE
from dexgen.npu.fields import command_of
from dexgen.npu.shape import BIAS_ROWS, Npu

_FIELD_BITS = {field.name: field.bits for field in COMPUTE.fields}
LEVEL_BITS = _FIELD_BITS["prune_level"]


def array_command(npu: Npu) -> Stream:
    """The array's part of a convolve or a depthwise. All fields but `depthwise` are the low bits of `COMPUTE`'s."""
    sizes = ("depthwise", "filters", "tile", "weights", "pixels", "fan_in", "digits", "begin", "end")
    return command_of(npu, *sizes, "skip", "mode", "exits", "prune", "prune_level")


def row_bits(npu: Npu) -> int:
    """Of a count of a slab's rows, with those of the bias."""
    return (BIAS_ROWS + npu.beat).bit_length()


def slabs(npu: Npu) -> Stream:
    """The settings of the pass whose weights are in the shadow latches. To take them is to swap the weights in.

    It has `rows` weights for each of `filters`. Its sums start `from_bias`, or from the tile, which it first `shifts`
    by a digit if told to. It `ends` them, or leaves them in the tile. An output `may_fall` once its upper bound is
    under 2**`level`, and `may_rise` once its lower bound is above zero.
    """
    return Stream(
        depthwise=1,
        filters=npu.groups.bit_length(),
        rows=row_bits(npu),
        skip=STEP_BITS,
        from_bias=1,
        shifts=1,
        ends=1,
        may_fall=1,
        may_rise=1,
        level=LEVEL_BITS,
    )


def beats(npu: Npu) -> Stream:
    """The beat in the assembler's active latches, which is taken with its last step.

    In `stream`, `planes` has the bits in which any input differs from its sign, and `negative` says that one is. In
    `parallel`, `negative` says that one may be.
    """
    return Stream(negative=1, closing=1, **({"planes": PLANES} if npu.serial else {}))


def choices(npu: Npu) -> Signals:
    """What the operand registers take. `lines` has one for each step, and `in_use` one for each input of the beat."""
    return Signals(load_shared=1, load_taps=1, depthwise=1, ones=1, lines=STEPS, in_use=npu.beat)


def step_marks(npu: Npu) -> Signals:
    """What every group is told of the step that it accumulates. `steps.py` says what they do to it."""
    if npu.serial:
        return Signals(plane=STEP_BITS, once=1, twice=1, lessens=1, subtracts=1)
    return Signals(first=1, is_signed=1)


def origins() -> Signals:
    """What a step is added to, a line for each: the last step's sum, the bias, the tile, or the tile a digit up."""
    return Signals(running=1, bias=1, stored=1, shifted=1)


def chunk_bits(npu: Npu) -> int:
    """Of the number of a beat on `sums` within its pixel."""
    return index_bits(npu.groups // npu.requantizers)
