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
    alias,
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
    waiting = instance("waiting", credit_queue(depth, len(given)), clk=clk, clear=clear, reserve=takes)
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
    """Steps through the beats of the bus that hold count bytes from lane on. lines has one for each beat of a word."""
    clk, clear, step, last = port_in("clk"), port_in("clear"), port_in("step"), port_out("last")
    lane, count = port_in("lane", index_bits(npu.word_bytes)), port_in("count", npu.word_bytes.bit_length())
    lines, beat_bits = port_out("lines", npu.word_bytes // npu.bus_bytes), index_bits(npu.bus_bytes)
    start, stop = widened(lane, len(count)), wire("stop", len(count))
    beat, passed, following = (wire(name, len(count) - beat_bits) for name in ("beat", "passed", "following"))
    first, covered = alias("first", bits(start)[beat_bits:]), alias("covered", constant(0, beat_bits) + following)
    drive(lines, decode("beat_line", beat, len(lines)))
    unused(bits(start)[:beat_bits])

    @always_comb
    def add() -> None:
        stop.next = start + count
        beat.next = first + passed
        following.next = first + passed + 1

    @always_comb
    def compare() -> None:
        last.next = covered >= stop

    @always(clk.posedge)
    def follow() -> None:
        if clear or (step and last):
            passed.next = 0
        elif step:
            passed.next = passed + 1

    return [add, compare, follow]
