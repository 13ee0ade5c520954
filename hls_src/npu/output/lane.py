"""One sum on its way to a byte: the mode, the second operand, and the requantizer."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.multipliers import multiply_add
from dexgen.blocks.pipeline import stage
from dexgen.blocks.requantizer import REQUANTIZER_STAGES, requantizer
from dexgen.blocks.rounding import LEVELS
from dexgen.blocks.select import choice, masked
from dexgen.blocks.tree import word_adder
from dexgen.codes import MODE_BITS, MULTIPLIER_BITS, RELU, SHIFT_BITS, SIGN
from dexgen.hdl import Processes, alias, bits, bundle_in, drive, instance, module, port_in, port_out, wire
from dexgen.npu.commands import COMPUTE
from dexgen.npu.output.links import SECOND_BITS
from dexgen.npu.shape import ACCUMULATOR_BITS

LANE_STAGES = 1 + REQUANTIZER_STAGES
_FACTOR_BITS = next(field.bits for field in COMPUTE.fields if field.name == "second_multiplier")
_ADDEND_BITS = SECOND_BITS + _FACTOR_BITS
_MULTIPLIED_BITS = 9


@module("dexgen_npu_output_lane")
def lane() -> Processes:
    """value is sum after the mode, at once. result is its byte, after each of four stages has had its load.

    The second operand is read with the first load, the scale with the second, and the levels with the last.
    The addend's register has a load of its own, which a command that does not add needs only once.
    """
    clk, loads, loads_addend = port_in("clk"), bits(port_in("loads", LANE_STAGES)), port_in("loads_addend")
    total, mode = port_in("sum", ACCUMULATOR_BITS), port_in("mode", MODE_BITS)
    adds, multiplies = port_in("adds"), port_in("multiplies")
    second, second_multiplier = port_in("second", SECOND_BITS), port_in("second_multiplier", _FACTOR_BITS)
    scale, levels = bits(port_in("scale", MULTIPLIER_BITS + SHIFT_BITS)), bundle_in("levels", LEVELS, prefix="")
    value, negative = port_out("value", ACCUMULATOR_BITS), alias("negative", bits(total)[-1])
    unclipped, passes = wire("unclipped", len(value)), wire("passes")
    drive(value, masked("clipped", passes, unclipped))

    # One small multiplier serves both ways of combining, and is still when there is no second operand.
    # It does not wait for the mode's test of the sum, which clears its product instead.
    small = bits(unclipped)[:_MULTIPLIED_BITS].sign_extended(_FACTOR_BITS)
    factor = choice("factor", multiplies, second_multiplier, small)
    parts = instance("times", multiply_add(SECOND_BITS, _FACTOR_BITS, 0, _ADDEND_BITS), value=second, factor=factor)
    product = bits(instance("product", word_adder(_ADDEND_BITS), a=parts.a, b=parts.b).total)
    combined = choice(
        "combined",
        multiplies,
        value,
        bits(masked("passed", passes, product[: SECOND_BITS + _MULTIPLIED_BITS])).sign_extended(len(value)),
    )
    (operand,) = stage("taken", clk, loads[0], operand=combined)
    (addend,) = stage("taken_addend", clk, loads_addend, addend=masked("added", adds, product))

    ports = {name: port_out(name, 8) for name in ("result", "upcoming")}
    ports |= {
        "value": operand,
        "addend": addend,
        "multiplier": scale[:MULTIPLIER_BITS],
        "shift": scale[MULTIPLIER_BITS:],
    }
    instance("requantizer", requantizer(len(value), _ADDEND_BITS), clk=clk, loads=loads[1:], levels=levels, **ports)

    @always_comb
    def activate() -> None:
        if mode == SIGN:
            unclipped.next = 1
            passes.next = total != 0 and not negative
        else:
            unclipped.next = total
            passes.next = not (mode == RELU and negative)

    return [activate]
