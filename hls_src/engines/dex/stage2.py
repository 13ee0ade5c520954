"""Stage 2: the sum over groups, its residual, and the digit that the OGF draws from it."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import index_bits
from dexgen.blocks.ogf import OGF_BITS, ogf
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.engines.dex.group import neutral_word
from dexgen.engines.dex.shape import Shape
from dexgen.hdl import Processes, alias, bits, constant, instance, module, port_in, port_out, wire
from dexgen.widths import ceil_log2


@module("dex_stage2_{shape.groups}x{shape.lanes}")
def stage2(shape: Shape, high_bits: int) -> Processes:
    """A clock with add high sums the groups' words; a later one with step high makes a digit of that sum.

    The sum loses the groups' offsets, and is negated on the sign plane. The residual's width follows the
    active groups; instead of moving it, the sum is shifted up by spare_levels, the levels of the
    second-stage tree that they do not need.
    """
    clk, add = port_in("clk"), port_in("add")
    highs = [port_in(f"high_{g}", high_bits) for g in range(shape.groups)]
    step, first, sign_plane = port_in("step"), port_in("first"), port_in("sign_plane")
    spare_levels = port_in("spare_levels", index_bits(ceil_log2(shape.groups) + 1))
    p, n = port_out("p"), port_out("n")

    # The OGF's unit is an eighth of the largest plane sum, 128 * (lanes, rounded up).
    residual_bits = ceil_log2(shape.groups) + ceil_log2(shape.lanes) + 4 - shape.residual_bits
    width = residual_bits + OGF_BITS
    offset = shape.groups * neutral_word(shape.lanes, shape.residual_bits)
    offset_and_one, minus_offset = offset + 1, 2**width - offset
    sum_bits = (shape.groups * (2**high_bits - 1)).bit_length()

    sum_next = add_columns("tree", columns_of(highs), sum_bits)
    summed = instance("sum", gated_register(sum_bits), clk=clk, enable=add, d=sum_next).q
    offset_sum = alias("offset_sum", bits(summed).padded(width))
    centred, total = wire("centred", width), wire("total", width)
    low = bits(total)[:residual_bits]
    residual = instance("residual", gated_register(residual_bits), clk=clk, enable=step, d=low).q
    doubled = alias("doubled", (constant(0, 1) + residual).padded(width))
    instance("ogf", ogf(), clk=clk, step=step, first=first, partial=bits(total)[residual_bits:], p=p, n=n)

    @always_comb
    def centre() -> None:
        if sign_plane:
            centred.next = ~offset_sum + offset_and_one
        else:
            centred.next = offset_sum + minus_offset

    @always_comb
    def accumulate() -> None:
        if first:
            total.next = centred << spare_levels
        else:
            total.next = (centred << spare_levels) + doubled

    return [centre, accumulate]
