"""The merged multiply-add (MMA) unit: one kernel tap's inner product over its channels, as signed digits."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.lanes import WEIGHT_BITS
from dexgen.blocks.ogf import OGF_BITS, ogf
from dexgen.blocks.staged import NEUTRAL_WORD, chosen_word, staged_lanes, staged_sum
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import columns_of, stack
from dexgen.engines.mma.shape import TREE_RANKS
from dexgen.hdl import Processes, alias, bits, constant, instance, module, port_in, port_out, wire, words
from dexgen.widths import ceil_log2


@module("mma_unit_{lanes}")
def unit(lanes: int) -> Processes:
    """Adds up one bit plane times the weights, and twice its residual; the top bits choose the next digit.

    A plane is taken with load. Three clocks later, live says that it is real: if not, a zero plane stands in.
    One clock after that comes add, one more and select (with first, on a transaction's first plane), and in the
    next the digit is on digit. The residual runs out to zero after the eighth plane, so only rst clears it.

    With M lanes, rounded up to a power of two, a digit weighs 256 M. The OGF's state and the residual together
    are the exact remainder, which rounding keeps in [-128 M, 128 M). Doubled, and with a plane's sum of at
    most 128 M added, it is within one and a half digits, so one digit always brings it back.
    """
    clk, rst, load, plane = port_in("clk"), port_in("rst"), port_in("load"), port_in("plane", lanes)
    offsets = port_in("offsets", WEIGHT_BITS * lanes)
    live, add, select, first = port_in("live"), port_in("add"), port_in("select"), port_in("first")
    digit = bits(port_out("digit", 2))

    level = ceil_log2(lanes)
    width, residual_bits = WEIGHT_BITS + level, level + 4
    selected = instance("selected", staged_lanes(lanes), clk=clk, load=load, plane=plane, offsets=offsets).words
    # With neutral words up to a power of two, the offsets add up to the top bit, and inverting it removes them.
    missing_lanes = columns_of([constant(NEUTRAL_WORD * (2**level - lanes), width)])
    columns, always = stack(words(selected, lanes), missing_lanes), constant(1, 1) * TREE_RANKS
    tree = bits(staged_sum("tree", columns, width, clk, always))
    top_bit, sign = alias("top_bit", tree[-1]), wire("sign")
    held_sum = instance("sum", chosen_word(width, 0), clk=clk, chosen=live, d=tree[:-1] + sign).q

    total, total_next, update = wire("total", width + 1), wire("total_next", width + 1), wire("update")
    instance("residual", gated_register(width + 1), clk=clk, enable=update, d=total_next, q=total)
    plane_sum = alias("plane_sum", bits(held_sum).sign_extended(width + 1))
    doubled = alias("doubled", (constant(0, 1) + bits(total)[:residual_bits]).padded(width + 1))
    partial = bits(total)[residual_bits:].sign_extended(OGF_BITS)
    instance("ogf", ogf(), clk=clk, step=select, first=first, partial=partial, p=digit[0], n=digit[1])

    @always_comb
    def accumulate() -> None:
        update.next = add or rst
        if rst:
            total_next.next = 0
        else:
            total_next.next = plane_sum + doubled

    @always_comb
    def remove_offset() -> None:
        sign.next = not top_bit

    return [accumulate, remove_offset]
