"""The exits: whether a group's output leaves, and which groups are still at work in each stage."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.select import masked
from dexgen.blocks.storage import gated_register
from dexgen.codes import PLANES
from dexgen.hdl import Processes, alias, bits, instance, module, port_in, port_out, wire
from dexgen.npu.array.shape import STEP_BITS
from dexgen.npu.array.steps import shift_up
from dexgen.npu.shape import ACCUMULATOR_BITS


@module("npu_fall_test", flatten=True)
def fall_test() -> Processes:
    """falls is high if bound is negative, or has none of the bits of large.

    A bound under -2**30 may have wrapped round from above, so its output stays to the end.
    """
    bound, large = bits(port_in("bound", ACCUMULATOR_BITS)), port_in("large_bits", ACCUMULATOR_BITS - 1)
    size, negative, near = alias("size", bound[:-1]), alias("negative", bound[-1]), alias("near", bound[-2])
    falls = port_out("falls")

    @always_comb
    def compare() -> None:
        falls.next = near if negative else (size & large) == 0

    return [compare]


@module("npu_span")
def _span(width: int) -> Processes:
    """span = magnitude << plane. It is smaller when mapped apart from what reads it."""
    wide, plane = bits(port_in("magnitude", width)).padded(width + PLANES - 1), port_in("plane", STEP_BITS)
    instance("shift", shift_up(len(wide)), word=wide, places=plane, shifted=port_out("span", len(wide)))
    return []


@module("npu_rise_test")
def rise_test(width: int) -> Processes:
    """rises is high if enable is, and bound is above magnitude << plane: the lower bound is then above zero."""
    enable, bound, rises = port_in("enable"), bits(port_in("bound", ACCUMULATOR_BITS)), port_out("rises")
    span = instance("gap", _span(width), magnitude=port_in("magnitude", width), plane=port_in("plane", STEP_BITS)).span
    low, high = masked("low", enable, bound[: len(span)]), alias("high", bound[len(span) : -1])
    negative = alias("negative", bound[-1])

    @always_comb
    def compare() -> None:
        rises.next = enable and not negative and (high != 0 or low > span)

    return [compare]


@module("npu_groups_at_work", flatten=True)
def groups_at_work(groups: int) -> Processes:
    """A bit for each group, in the stages that multiply, accumulate and retire: whether it works on the step there.

    Each takes the next on a rising edge with its bit of loads high. A step that opens a beat starts from used. While
    testing, a group that falls or rises drops out of the rest of that beat, whose last step is the one that
    accumulates if ending is high. rose says which have risen in the beat that retires; fresh begins another.
    """
    clk, loads, used = port_in("clk"), bits(port_in("loads", 3)), port_in("used", groups)
    opens, testing, ending, fresh = port_in("opens"), port_in("testing"), port_in("ending"), port_in("fresh")
    falls, rises = port_in("falls", groups), port_in("rises", groups)
    names = ("multiplying", "accumulating", "retiring", "rose")
    multiplying, accumulating, retiring, rose = (port_out(name, groups) for name in names)
    leaving, staying = wire("leaving", groups), wire("staying", groups)
    first, second, third, risen = (wire(f"next_{name}", groups) for name in names)
    for name, load, d, q in zip(
        names,
        loads + loads[-1],
        (first, second, third, risen),
        (multiplying, accumulating, retiring, rose),
        strict=True,
    ):
        instance(f"held_{name}", gated_register(groups), clk=clk, enable=load, d=d, q=q)

    @always_comb
    def decide() -> None:
        leaving.next = retiring & (falls | rises) if testing else 0

    @always_comb
    def drop() -> None:
        staying.next = multiplying if ending else multiplying & ~leaving
        third.next = accumulating & ~leaving
        risen.next = 0 if fresh else rose | leaving & ~falls

    @always_comb
    def follow() -> None:
        first.next = used if opens else staying
        second.next = staying

    return [decide, drop, follow]
