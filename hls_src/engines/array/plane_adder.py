"""One group's sum of one bit plane, and the weights that it reads."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.gating import latch_rows
from dexgen.blocks.lanes import WEIGHT_BITS, selectors
from dexgen.blocks.select import one_of
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_columns
from dexgen.hdl import Processes, alias, bits, drive, instance, module, port_in, port_out, wire, words


@module("array_plane_adder_{lanes}_from_{sources}")
def plane_adder(lanes: int, coding: str, width: int, sources: int) -> Processes:
    """Sums the lanes' words for the plane on the input whose line is high. total follows a clock with advance high.

    Each input has a flag above its bits, high if they have just changed. Without it, or stale, total gets no clock.
    While no line is high the lanes see zeros and total is meaningless; stale must be high when one comes back.
    weights are inverted.
    """
    clk, advance, stale = port_in("clk"), port_in("advance"), port_in("stale")
    lines, weights = port_in("lines", sources), port_in("weights", WEIGHT_BITS * lanes)
    inputs = [port_in(f"input_{i}", lanes + 1) for i in range(sources)]
    total = port_out("total", width)

    routed = bits(one_of("broadcast", lines, inputs))
    changed, load = alias("changed", routed[lanes]), wire("load")
    selected = instance("selectors", selectors(lanes, coding), plane=routed[:lanes], inverted=weights).words
    columns = words(selected, lanes)
    instance("sum", gated_register(width), clk=clk, enable=load, d=add_columns("tree", columns, width), q=total)

    @always_comb
    def gate() -> None:
        load.next = advance and (changed or stale)

    return [gate]


@module("array_weights_{lanes}x{banks}")
def weight_banks(lanes: int, banks: int) -> Processes:
    """Bank b takes d, from a write latch, on a rising edge with write[b] high. q is the bank whose line is high."""
    clk, write, lines = port_in("clk"), port_in("write", banks), port_in("lines", banks)
    d, q = port_in("d", WEIGHT_BITS * lanes), port_out("q", WEIGHT_BITS * lanes)
    drive(q, one_of("read", lines, latch_rows("bank", clk, write, [d] * banks)))
    return []
