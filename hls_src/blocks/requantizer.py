"""An accumulator to an output byte. Both shells place this one."""

from __future__ import annotations

from dexgen.blocks.multipliers import multiply_add
from dexgen.blocks.pipeline import stage
from dexgen.blocks.rounding import LEVELS, ROUNDING_STAGES, rounder
from dexgen.blocks.tree import word_adder
from dexgen.codes import MULTIPLIER_BITS, SHIFT_BITS
from dexgen.hdl import Processes, bits, bundle_in, instance, module, port_in, port_out

REQUANTIZER_STAGES = 1 + ROUNDING_STAGES


@module("dexgen_requantizer_{width}_{addend_bits}")
def requantizer(width: int, addend_bits: int = 0) -> Processes:
    """result = clip(round((value * multiplier + addend) / 2**shift) + zero_point, low, high), with ties to even.

    Stage i takes its input when loads[i] is high: the product as two words, their sum shifted, the clamp. Only the last
    stage reads the levels, and upcoming is its input. The addend is signed, no wider than value, and may be left out.
    """
    clk, loads = port_in("clk"), bits(port_in("loads", REQUANTIZER_STAGES))
    value, factor, shift = port_in("value", width), port_in("multiplier", MULTIPLIER_BITS), port_in("shift", SHIFT_BITS)
    addend = {"addend": port_in("addend", addend_bits)} if addend_bits else {}
    levels, wide = bundle_in("levels", LEVELS, prefix=""), width + MULTIPLIER_BITS
    outputs = {name: port_out(name, 8) for name in ("result", "upcoming")}

    times = multiply_add(width, MULTIPLIER_BITS + 1, addend_bits, wide)
    parts = instance("times", times, value=value, factor=bits(factor).padded(MULTIPLIER_BITS + 1), **addend)
    a, b, shift_1 = stage("multiplied", clk, loads[0], part_a=parts.a, part_b=parts.b, shift_1=shift)
    product = instance("product", word_adder(wide), a=a, b=b).total
    rounding = rounder(wide, SHIFT_BITS)
    instance("rounding", rounding, clk=clk, loads=loads[1:], value=product, shift=shift_1, levels=levels, **outputs)
    return []
