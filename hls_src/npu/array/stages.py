"""The control of the three stages behind the sequencer, which multiply, accumulate and retire."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.pipeline import pipeline, registered
from dexgen.blocks.select import masked
from dexgen.hdl import (
    Processes,
    Signals,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    module,
    port_in,
    port_out,
    unused,
    wire,
)
from dexgen.npu.array.exits import groups_at_work
from dexgen.npu.array.links import chunk_bits, origins, slabs, step_marks
from dexgen.npu.array.sequencer import issued
from dexgen.npu.array.shape import STEP_BITS, STEPS
from dexgen.npu.array.steps import step_rules
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu
from dexgen.widths import ceil_log2


@module("npu_array_stages", flatten=True)
def stages(npu: Npu) -> Processes:
    """Carries what the sequencer issues through the stages. All move with advance, which is low only while a pixel's
    results are offered and the result latches are not free. Lines that cross the array come straight from registers.
    """
    clk, rst, free, advance = port_in("clk"), port_in("rst"), port_in("free"), port_out("advance")
    issue, settings = bundle_in("issue", issued(npu)), bundle_in("settings", Signals(**slabs(npu).fields))
    flow = instance("flow", pipeline(3), clk=clk, clear=rst, advance=advance, offered=port_in("issuing"))
    third_holds = alias("third_holds", bits(flow.holds)[-1])
    first_loads, second_loads, third_loads = (alias(f"loads_{i}", line) for i, line in enumerate(bits(flow.loads)))
    unused(bits(flow.holds)[:-1], settings.depthwise, settings.rows, settings.skip)

    # Multiply. The settings are still those of this step.
    first = registered("multiply", clk, first_loads, issue.fields)
    banks = registered("bank", clk, first_loads, {"lines": decode("steps", issue.step, STEPS)}).lines
    drive(bits(port_out("banks", STEPS)) + port_out("is_signed"), bits(banks) + first.negative)
    # A plane of ones counts as a last one. Where no exit is tested, each plane counts as its beat's only one.
    begins, finishes, signed = wire("begins"), wire("finishes"), wire("signed_step")
    bounded, serial = wire("bounded"), alias("serial", constant(int(npu.serial), 1))
    rules = instance("rules", step_rules(npu), first=begins, last=finishes, negative=signed, step=first.step)
    origin = {name: wire(f"from_{name}") for name in origins().fields}
    running, bias, stored, shifted = origin.values()
    swap_biases, stepping, reading = port_out("swap_biases"), wire("stepping"), wire("reading")
    closes, tests, may_rise, last_filter = (
        wire("closes"),
        wire("tests"),
        wire("rising"),
        wire("last_filter", len(settings.filters)),
    )

    # Accumulate. What steers the datapath holds still unless a step comes.
    steering = vars(registered("step", clk, stepping, {**rules.marks.fields, **origin}))
    for bundle in (bundle_out("marks", step_marks(npu)), bundle_out("origin", origins())):
        for name, port in bundle.fields.items():
            drive(port, steering[name])
    slots = registered("read", clk, reading, {"lines": decode("slots", first.slot, npu.tile)}).lines
    drive(port_out("reads", npu.tile), slots)
    chunk = bits(last_filter)[ceil_log2(npu.requantizers) :]
    unused(bits(last_filter)[: ceil_log2(npu.requantizers)], chunk[chunk_bits(npu) :])
    later = {"tests": tests, "may_rise": may_rise, "slot": first.slot, "chunk": chunk[: chunk_bits(npu)]}
    later |= {"closes": closes, "ends": settings.ends, "plane": masked("rising_plane", may_rise, first.step)}
    kinds = {name: getattr(first, name) for name in ("swaps", "ones", "multiplies", "first")}
    second = registered("accumulate", clk, second_loads, later | kinds)
    zeros, ones, adding = port_out("probe_positive"), port_out("probe_magnitude"), wire("adding")

    # Retire.
    third = registered("retire", clk, third_loads, {name: getattr(second, name) for name in later})
    retiring, offered, storing, testing = (
        port_out("retiring"),
        port_out("offered"),
        port_out("storing"),
        wire("testing"),
    )
    drive(port_out("writes", npu.tile), masked("write", storing, decode("slot", third.slot, npu.tile)))
    drive(port_out("last_chunk", chunk_bits(npu)), third.chunk)
    drive(bits(port_out("may_rise")) + port_out("tested_plane", STEP_BITS), bits(third.may_rise) + third.plane)
    bounds = registered("exit", clk, swap_biases, {"level": settings.level, "may_fall": settings.may_fall})
    small = decode("small_bits", bounds.level, ACCUMULATOR_BITS - 1, "below")
    large, opens = port_out("large_bits", len(small)), wire("opens")

    vectors = {name: port_in(name, npu.groups) for name in ("used", "falls", "rises")}
    on = {"multiplying": port_out("on", npu.groups), "retiring": port_out("kept", npu.groups)}
    flags = {"opens": opens, "testing": testing, "ending": second.closes, "fresh": second.first}
    at_work = instance("groups", groups_at_work(npu.groups), clk=clk, loads=flow.loads, **vectors, **flags, **on)
    drive(port_out("rose", npu.groups), at_work.rose)
    drive(port_out("load", npu.groups), masked("loading", second_loads, on["multiplying"]))
    drive(port_out("add", npu.groups), masked("accumulating", adding, at_work.accumulating))

    @always_comb
    def bound() -> None:
        bounded.next = settings.may_fall or settings.may_rise or not serial

    @always_comb
    def mark() -> None:
        opens.next = issue.first or not issue.multiplies
        begins.next = (first.first or not bounded) and not first.ones
        finishes.next = first.last or first.ones or not bounded
        signed.next = first.negative and (first.first or bounded)
        running.next = not first.first
        bias.next = first.first and settings.from_bias
        stored.next = first.first and not settings.from_bias and not settings.shifts
        shifted.next = first.first and settings.shifts
        closes.next = first.multiplies and first.last
        tests.next = first.multiplies and not first.last and settings.may_fall
        may_rise.next = first.multiplies and settings.may_rise
        last_filter.next = settings.filters - 1
        large.next = ~small if bounds.may_fall else 0

    @always_comb
    def enable() -> None:
        swap_biases.next = second_loads and first.swaps
        stepping.next = second_loads and not first.swaps
        reading.next = second_loads and first.multiplies and first.first and not settings.from_bias
        adding.next = third_loads and second.multiplies
        zeros.next = third_loads and second.swaps
        ones.next = third_loads and second.ones

    @always_comb
    def retire() -> None:
        retiring.next = third_holds and third.closes
        offered.next = third_holds and third.closes and third.ends
        storing.next = third_holds and third.closes and not third.ends
        testing.next = third_holds and third.tests

    @always_comb
    def stall() -> None:
        advance.next = free or not offered

    return [bound, mark, enable, retire, stall]
