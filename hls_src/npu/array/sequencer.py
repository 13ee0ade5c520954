"""The sequencer: it swaps each slab in, and steps through each beat of its pass."""

from __future__ import annotations

from myhdl import always, always_comb, modbv

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import choice, masked
from dexgen.hdl import (
    Processes,
    Signals,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    module,
    port_in,
    port_out,
    unused,
    wire,
)
from dexgen.npu.array.links import beats, choices, slabs
from dexgen.npu.array.shape import STEP_BITS, STEPS, probes
from dexgen.npu.shape import Npu


def issued(npu: Npu) -> Signals:
    """What enters the pipeline: a swap, which is a plane of zeros; a plane of ones; or a step of the beat in `slot`."""
    return Signals(
        swaps=1, ones=1, multiplies=1, first=1, last=1, negative=1, step=STEP_BITS, slot=index_bits(npu.tile)
    )


@module("npu_array_sequencer")
def sequencer(npu: Npu) -> Processes:
    """Does one thing on each edge with advance high, which issuing and issue announce.

    Between passes it swaps as soon as a slab is offered. Where the lanes give the weights' sums, a pass that may_rise
    then takes one more clock. A beat takes its steps on consecutive edges, from the top one down: in stream its planes
    down to skip, and in parallel the banks that the slab fills. settings are those of the last swap.
    """
    clk, rst, advance, loading = port_in("clk"), port_in("rst"), port_in("advance"), port_in("loading")
    slab, beat = bundle_in("slab", slabs(npu)), bundle_in("beat", beats(npu))
    issue, chosen = bundle_out("issue", issued(npu)), bundle_out("choices", choices(npu), prefix="")
    settings = bundle_out("settings", Signals(**slabs(npu).fields))
    issuing, swap, armed = port_out("issuing"), port_out("swap"), wire("armed")
    multiplying, no_weights, no_inputs, no_outputs = (
        port_out(name) for name in ("multiplying", "awaiting_weights", "awaiting_inputs", "awaiting_outputs")
    )
    for name, held in vars(registered("held", clk, swap, slab.fields)).items():
        drive(settings[name], held)
    filters = choice("filters", issue.swaps, settings.filters, slab.filters)
    drive(port_out("used", npu.groups), decode("groups", filters, npu.groups, "below"))
    drive(chosen.in_use, decode("inputs", settings.rows, npu.beat, "below"))
    drive(chosen.lines, masked("line", issue.multiplies, decode("steps", issue.step, STEPS)))
    drive(bits(chosen.depthwise) + chosen.ones + issue.negative, bits(settings.depthwise) + issue.ones + beat.negative)

    if npu.serial:  # A sign takes the plane above those that differ from it.
        planes = bits(beat.planes)
        needed = choice("needed", beat.negative, planes, constant(0, 1) + planes[:-1])
    else:
        needed = alias("needed", bits(chosen.in_use)[:: npu.lanes])
    highest, following = wire("highest", STEP_BITS), wire("following", STEP_BITS)
    needs_ones = alias("needs_ones", slab.may_rise if probes(npu) else constant(0, 1))
    unused(bits(needed)[0])

    @always_comb
    def encode() -> None:
        highest.next = 0
        for step in range(1, STEPS):
            if needed[step]:
                highest.next = modbv(step)[STEP_BITS:]

    @always_comb
    def choose() -> None:
        slab.ready.next = advance and not armed
        issue.swaps.next = slab.valid and not armed
        issue.multiplies.next = armed and beat.valid and not issue.ones
        if not issue.first:
            issue.step.next = following
        elif highest < settings.skip:
            issue.step.next = settings.skip
        else:
            issue.step.next = highest

    @always_comb
    def derive() -> None:
        issue.last.next = issue.step == settings.skip
        issuing.next = issue.swaps or issue.ones or issue.multiplies
        swap.next = advance and issue.swaps
        multiplying.next = advance and issue.multiplies
        no_weights.next = advance and (issue.ones or (loading and not armed))
        no_inputs.next = advance and armed and not issue.ones and not beat.valid
        no_outputs.next = not advance

    @always_comb
    def load() -> None:
        beat.ready.next = multiplying and issue.last
        chosen.load_taps.next = swap or (multiplying and settings.depthwise)
        chosen.load_shared.next = (
            swap or (advance and issue.ones) or (multiplying and (issue.first or not settings.depthwise))
        )

    @always(clk.posedge)
    def move() -> None:
        if advance:
            issue.ones.next = issue.swaps and needs_ones
        if swap:
            armed.next = True
            issue.first.next = True
            issue.slot.next = 0
        elif multiplying:
            armed.next = not (issue.last and beat.closing)
            issue.first.next = issue.last
            following.next = issue.step - 1
            if issue.last:
                issue.slot.next = issue.slot + 1
        if rst:
            armed.next = False
            issue.ones.next = False

    return [encode, choose, derive, load, move]
