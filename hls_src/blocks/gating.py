"""Clock gates above clock gates. A gate's own clock pin costs about as much as a flip-flop's, at every edge."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import always_comb

from dexgen.blocks.storage import clock_gate, gated_register, no_clock_gate, weight_row
from dexgen.hdl import Net, Processes, Wiring, bits, drive, instance, module, port_in, port_out, target, unused, wire

_SEGMENT_BITS = 12
_ROWS_A_BRANCH = 4


@module("dexgen_clock_branch_{count}", flatten=True)
def _branch(count: int) -> Processes:
    """The pulses of clk that begin with any of enables high."""
    clk, enables, branch = port_in("clk"), port_in("enables", count), port_out("branch")
    if target() == "fpga":
        drive(branch, clk)
        unused(enables)
        no_clock_gate()
        return []

    wanted = wire("wanted")
    instance("gate", clock_gate(), clk=clk, enable=wanted, gated=branch)

    @always_comb
    def any_enabled() -> None:
        wanted.next = enables != 0

    return [any_enabled]


def branch(name: str, clk: Wiring, enables: Wiring) -> Wiring:
    """A clock for the gated storage that has these `enables`, which stops while all of them are low."""
    return instance(name, _branch(len(enables)), clk=clk, enables=enables).branch


def latch_rows(name: str, clk: Wiring, enables: Wiring, words: Sequence[Wiring]) -> list[Net]:
    """Place a row of latches for each of `words`, which come from write latches, behind two levels of gates."""
    lines, rows = bits(enables), []
    for first in range(0, len(words), _ROWS_A_BRANCH):
        own = lines[first : first + _ROWS_A_BRANCH]
        branch_clk = branch(f"{name}_branch_{first}", clk, own) if len(words) > _ROWS_A_BRANCH else clk
        for i, word in enumerate(words[first : first + _ROWS_A_BRANCH], first):
            rows.append(instance(f"{name}_{i}", weight_row(len(word)), clk=branch_clk, enable=lines[i], d=word).q)
    return rows


@module("dexgen_difference_{width}", flatten=True)
def _difference(width: int) -> Processes:
    """differs is high on a load of a d that is not q. Until known is high, q may be anything, and any load differs."""
    load, known, d, q = port_in("load"), port_in("known"), port_in("d", width), port_in("q", width)
    differs = port_out("differs")

    @always_comb
    def compare() -> None:
        differs.next = load and (not known or d != q)

    return [compare]


@module("dexgen_lazy_register_{width}")
def lazy_register(width: int) -> Processes:
    """q takes d on a rising edge of clk with load high, and changing is high if that may alter q.

    On an ASIC only the segments that change get the edge. known must be low for the first load after power-up.
    """
    clk, load, known = port_in("clk"), port_in("load"), port_in("known")
    d, q, changing = port_in("d", width), port_out("q", width), port_out("changing")

    if target() == "fpga":
        instance("whole", gated_register(width), clk=clk, enable=load, d=d, q=q)
        unused(known)

        @always_comb
        def assume_change() -> None:
            changing.next = load

        return [assume_change]

    count = -(-width // _SEGMENT_BITS)
    spans = [slice(width * i // count, width * (i + 1) // count) for i in range(count)]
    differs = wire("differs", count)
    segment_clk = branch("any_segment", clk, differs)
    for i, (span, line) in enumerate(zip(spans, bits(differs), strict=True)):
        new, old = bits(d)[span], bits(q)[span]
        instance(f"compare_{i}", _difference(len(new)), load=load, known=known, d=new, q=old, differs=line)
        instance(f"segment_{i}", gated_register(len(new)), clk=segment_clk, enable=line, d=new, q=old)

    @always_comb
    def report() -> None:
        changing.next = differs != 0

    return [report]
