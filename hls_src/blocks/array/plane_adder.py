"""One group's sum of one bit plane, and the weights that it reads."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.array.shape import SIGN_MAGNITUDE
from dexgen.blocks.gating import latch_rows
from dexgen.blocks.lanes import WEIGHT_BITS, lane_selectors
from dexgen.blocks.select import masked, one_of
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_columns
from dexgen.hdl import Processes, alias, bits, drive, instance, module, port_in, port_out, wire


@module("dexgen_magnitude_selectors_{lanes}", flatten=True)
def magnitude_selectors(lanes: int) -> Processes:
    """Lane i emits |w[i]| if plane[i] differs from the sign of w[i], and 0 if not.

    That is plane[i] * w[i], plus |w[i]| for a negative weight. Small weights leave the upper columns still.
    weights (the sign is bit 7) and words hold bit j of lane i at position j * lanes + i.
    """
    plane, weights = port_in("plane", lanes), port_in("weights", WEIGHT_BITS * lanes)
    words = port_out("words", (WEIGHT_BITS - 1) * lanes)
    magnitudes, signs = alias("magnitudes", bits(weights)[:-lanes]), alias("signs", bits(weights)[-lanes:])
    adding = wire("adding", lanes)
    chosen = alias("chosen", bits(adding) * (WEIGHT_BITS - 1))

    @always_comb
    def compare() -> None:
        adding.next = plane ^ signs

    @always_comb
    def choose() -> None:
        words.next = magnitudes & chosen

    return [compare, choose]


@module("array_plane_adder_{lanes}_from_{sources}")
def plane_adder(lanes: int, coding: str, width: int, sources: int) -> Processes:
    """Sums the lanes' words for the plane on the input that route selects. total follows a clock with advance high.

    Each input has a flag above its bits, high if they have just changed. Without it, or stale, total gets no clock.
    While connected is low the lanes see zeros and total is meaningless; stale must be high when it comes back.
    """
    clk, advance, connected, stale = port_in("clk"), port_in("advance"), port_in("connected"), port_in("stale")
    route, weights = port_in("route", sources), port_in("weights", WEIGHT_BITS * lanes)
    inputs = [port_in(f"input_{i}", lanes + 1) for i in range(sources)]
    total = port_out("total", width)

    routed = bits(one_of("broadcast", masked("lines", connected, route), inputs))
    changed, load = alias("changed", routed[lanes]), wire("load")
    selectors = magnitude_selectors(lanes) if coding == SIGN_MAGNITUDE else lane_selectors(lanes)
    words = bits(instance("selectors", selectors, plane=routed[:lanes], weights=weights).words)
    columns = [words[first : first + lanes] for first in range(0, len(words), lanes)]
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
