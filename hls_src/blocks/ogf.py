"""The output generation function (OGF), which turns a stream of partial sums into signed digits."""

from __future__ import annotations

from myhdl import always_comb, concat

from dexgen.blocks.storage import gated_register
from dexgen.hdl import Processes, bits, instance, module, port_in, port_out, wire

OGF_BITS = 6


@module("dexgen_ogf", flatten=True)
def ogf() -> Processes:
    """On each step W = 2 W + partial; the digit is +1 if W >= 8, -1 if W < -8, else 0; W loses 16 times it.

    partial is two's complement, and W starts from zero on a step with first high. From the next clock, the
    digit is on (p, n): 11 is +1, 00 is -1, and 10 is 0. W stays within -8..12, so five bits keep it.
    """
    clk, step, first = port_in("clk"), port_in("step"), port_in("first")
    partial = port_in("partial", OGF_BITS)
    p, n = port_out("p"), port_out("n")
    state, state_next = wire("state", OGF_BITS - 1), wire("state_next", OGF_BITS - 1)
    total, p_next, n_next = wire("total", OGF_BITS), wire("p_next"), wire("n_next")

    @always_comb
    def accumulate() -> None:
        if first:
            total.next = partial
        else:
            total.next = concat(state, False) + partial

    @always_comb
    def select() -> None:
        p_next.next = not total[5] or (total[4] and total[3])
        n_next.next = not total[5] and (total[4] or total[3])

    @always_comb
    def subtract() -> None:
        # Adding or taking 16 flips bit 4 and leaves the bits below it.
        state_next.next = concat(total[4] ^ (p_next == n_next), total[4:])

    following = bits(state_next) + p_next + n_next
    instance("held", gated_register(len(following)), clk=clk, enable=step, d=following, q=bits(state) + p + n)
    return [accumulate, select, subtract]
