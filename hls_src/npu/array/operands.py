"""The operand registers: one step of the active beat, as the lanes read it."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.select import masked, one_of, one_of_many
from dexgen.blocks.storage import gated_register
from dexgen.codes import PLANES
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
    bits,
    bundle_in,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    wire,
    words,
)
from dexgen.npu.array.links import choices
from dexgen.npu.array.shape import STEPS, tap_lanes
from dexgen.npu.shape import SLIDING_SIDE, Npu


def beat_words(npu: Npu) -> int:
    """How many words the assembler holds."""
    return max(npu.taps, -(-npu.beat // npu.groups))


@module("npu_operands")
def operands(npu: Npu) -> Processes:
    """shared is what all groups read: plane j of lane i at j * lanes + i. tap_i is lane i's in a depthwise pass, with
    plane j of group g at j * groups + g. Inputs that are not in use, and all while no line is high, are zeros.
    """
    clk, chosen = port_in("clk"), bundle_in("choices", choices(npu), prefix="")
    held = [words(port_in(f"word_{k}", PLANES * npu.groups), npu.groups) for k in range(beat_words(npu))]
    planes = [join(word[j] for word in held) for j in range(PLANES)]
    in_use, tap_lines = bits(chosen.in_use), masked("tap_lines", chosen.depthwise, chosen.lines)
    shared_lines, width = wire("shared_lines", STEPS), npu.planes * npu.lanes
    unused(*(plane[max(npu.beat, npu.taps * npu.groups) :] for plane in planes))

    if npu.serial:
        steps, live = [plane[: npu.beat] for plane in planes], chosen.in_use
    else:
        steps = [join(words(plane, npu.lanes)[bank] for plane in planes) for bank in range(STEPS)]
        live = alias("live", bits(one_of("bank_in_use", shared_lines, words(in_use, npu.lanes))) * PLANES)
    step, following = one_of("step", shared_lines, steps), wire("following", width)
    ones = alias("all_ones", bits(chosen.ones) * width)
    instance("all", gated_register(width), clk=clk, enable=chosen.load_shared, d=following, q=port_out("shared", width))

    # A window that has slid is turned back where it is narrowest: in `stream`, once a plane has been chosen.
    turns, stored = port_in("turns", SLIDING_SIDE), [join(word) for word in held[: npu.taps]]
    if npu.serial:
        stored = [
            bits(one_of_many(f"choice_{tap}", masked(f"lines_{tap}", in_use[tap], tap_lines), held[tap]))
            for tap in range(npu.taps)
        ]
    turned = []
    for first in range(0, npu.taps, SLIDING_SIDE):
        row = stored[first : first + SLIDING_SIDE]
        turned += [one_of_many(f"turned_{first + c}", turns, row[c:] + row[:c]) for c in range(SLIDING_SIDE)]

    for lane in range(tap_lanes(npu)):
        taps, d = range(lane, npu.taps, npu.lanes), turned[lane]
        if not npu.serial:
            own = (masked(f"line_{tap}", in_use[tap], bits(tap_lines)[tap // npu.lanes]) for tap in taps)
            d = one_of(f"choice_{lane}", join(own), [turned[tap] for tap in taps])
        register = gated_register(len(d))
        instance(f"own_{lane}", register, clk=clk, enable=chosen.load_taps, d=d, q=port_out(f"tap_{lane}", len(d)))
    unused(Bits() if npu.serial else bits(tap_lines)[-(-npu.taps // npu.lanes) :])

    @always_comb
    def steer() -> None:
        shared_lines.next = 0 if chosen.depthwise else chosen.lines

    @always_comb
    def mask() -> None:
        following.next = step & live | ones

    return [steer, mask]
