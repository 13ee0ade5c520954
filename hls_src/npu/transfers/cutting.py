"""A burst as accesses to the SRAM, and each of those as beats of the bus."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.credit_queue import credit_queue
from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.select import choice
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    Flow,
    Processes,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    source_of,
    unused,
    widened,
    wire,
)
from dexgen.npu.shape import Npu
from dexgen.npu.transfers.links import bursts, parts


@module("dexgen_npu_burst_cutter_{depth}")
def burst_cutter(npu: Npu, depth: int) -> Processes:
    """Queues bursts, and offers their parts one after another, from the clock after each burst is taken."""
    clk, clear = port_in("clk"), port_in("clear")
    burst, part = bundle_in("burst", bursts(npu)), bundle_out("part", parts(npu))
    given, takes, steps, pops, later = join(burst.fields.values()), *map(wire, ("takes", "steps", "pops", "later"))
    head = {name: wire(f"head_{name}", width) for name, width in bursts(npu).fields.items()}
    waiting = instance("waiting", credit_queue(depth, len(given), late=True), clk=clk, clear=clear, reserve=takes)
    connect(source_of(Flow(data=len(given)), valid=takes, data=given), waiting.push)
    connect(pops, waiting.pop.ready)
    drive(
        join([*head.values(), part.valid, burst.ready]), join([waiting.pop.data, waiting.pop.valid, waiting.has_credit])
    )

    left, room, after = (wire(name, len(burst.length)) for name in ("left", "room", "after"))
    next_address, word, count_bits = wire("next_address", len(part.address)), npu.word_bytes, len(part.count)
    rest = bits(after) + next_address
    rest = bits(instance("rest", gated_register(len(rest)), clk=clk, enable=steps, d=rest).q)
    first = join([head["length"], head["address"], head["lane"]])
    drive(join([left, part.address, part.lane]), choice("now", later, first, rest + constant(0, len(part.lane))))
    lane, far, ends_command = widened(part.lane, len(room)), widened(room, len(next_address)), head["ends_command"]

    @always_comb
    def measure() -> None:
        room.next = word - lane
        takes.next = burst.valid and burst.ready
        steps.next = part.valid and part.ready

    @always_comb
    def cut() -> None:
        part.ends_burst.next = left <= room
        part.ends_command.next = left <= room and ends_command
        part.count.next = left[count_bits:] if left <= room else room[count_bits:]
        after.next = left - room
        next_address.next = part.address + far
        pops.next = steps and left <= room

    @always(clk.posedge)
    def follow() -> None:
        if clear or pops:
            later.next = False
        elif steps:
            later.next = True

    return [measure, cut, follow]


@module("dexgen_npu_beat_counter", flatten=True)
def beat_counter(npu: Npu) -> Processes:
    """Steps through a word's beats, from the one that has byte lane, up to a step with last. lines has one for each."""
    clk, clear, step, last = map(port_in, ("clk", "clear", "step", "last"))
    lane, beat_bits = bits(port_in("lane", index_bits(npu.word_bytes))), index_bits(npu.bus_bytes)
    lines, later = port_out("lines", npu.word_bytes // npu.bus_bytes), wire("later")
    first = decode("first_beat", lane[beat_bits:] + constant(0, 1), len(lines))
    shifted = constant(0, 1) + bits(lines)[:-1]
    following = instance("following", gated_register(len(lines)), clk=clk, enable=step, d=shifted).q
    drive(lines, choice("this_beat", later, first, following))
    unused(lane[:beat_bits])

    @always(clk.posedge)
    def follow() -> None:
        if clear or step:
            later.next = not clear and not last

    return [follow]
