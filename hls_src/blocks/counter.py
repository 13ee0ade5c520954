"""Counters whose clock stops while they do not count."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.storage import gated_register
from dexgen.hdl import Processes, instance, module, port_in, port_out, widened, wire


@module("dexgen_event_counter_{width}", flatten=True)
def event_counter(width: int) -> Processes:
    """count is the number of clocks with step high since the last with clear high. It wraps."""
    clk, clear, step, count = port_in("clk"), port_in("clear"), port_in("step"), port_out("count", width)
    changes, following = wire("changes"), wire("following", width)
    instance("held", gated_register(width), clk=clk, enable=changes, d=following, q=count)

    @always_comb
    def increment() -> None:
        changes.next = step or clear
        if clear:
            following.next = 0
        else:
            following.next = count + 1

    return [increment]


@module("dexgen_saturating_counter_{width}_{step_bits}")
def saturating_counter(width: int, step_bits: int) -> Processes:
    """count adds step, a clock late, and stops at its largest value. clear zeroes it."""
    clk, clear, step = port_in("clk"), port_in("clear"), port_in("step", step_bits)
    count, late, total = port_out("count", width), wire("late", step_bits), wire("total", width + 1)
    changes, following = wire("changes"), wire("following", width)
    wide_count, wide_step = widened(count, width + 1), widened(late, width + 1)
    instance("held", gated_register(width), clk=clk, enable=changes, d=following, q=count)

    @always_comb
    def add() -> None:
        total.next = wide_count + wide_step
        changes.next = clear or late != 0

    @always_comb
    def saturate() -> None:
        if clear:
            following.next = 0
        elif total[width]:
            following.next = count | ~count
        else:
            following.next = total[width:]

    @always(clk.posedge)
    def delay() -> None:
        late.next = 0 if clear else step

    return [add, saturate, delay]
