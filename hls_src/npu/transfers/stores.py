"""The data of stores, from the SRAM to the bus."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.credit_queue import credit_queue
from dexgen.blocks.decode import span
from dexgen.blocks.pipeline import pipeline, registered
from dexgen.blocks.select import masked, one_of
from dexgen.hdl import (
    Flow,
    Processes,
    Stream,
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
    wire,
    words,
)
from dexgen.npu.fields import picked
from dexgen.npu.links import sram_data, sram_read
from dexgen.npu.shape import READ_LATENCY, Npu
from dexgen.npu.transfers.cutting import beat_counter, burst_cutter
from dexgen.npu.transfers.links import bursts

BURSTS_AHEAD = 2


def write_beats(npu: Npu) -> Stream:
    return Stream(data=npu.bus, strb=npu.bus_bytes, last=1)


def words_ahead(npu: Npu) -> int:
    """Enough for a beat on nearly every clock."""
    return max(2, -(-(READ_LATENCY + 2) * npu.bus_bytes // npu.word_bytes))


@module("dexgen_npu_store_engine")
def store_engine(npu: Npu) -> Processes:
    """Reads each burst from the SRAM a word at a time, and offers its beats from the clock after a word has come.

    answered marks each burst's response, and finished is high with that of a command's last. Bytes without a strobe
    are zero.
    """
    clk, clear, answered = port_in("clk"), port_in("clear"), port_in("answered")
    burst, beat = bundle_in("burst", bursts(npu)), bundle_out("beat", write_beats(npu))
    read, data = bundle_out("read", sram_read(npu)), bundle_in("data", sram_data(npu))
    finished, quiet, clocked = port_out("finished"), port_out("quiet"), {"clk": clk, "clear": clear}
    takes, has_room, reads, sends, pops = map(wire, ("takes", "has_room", "reads", "sends", "pops"))

    passed = source_of(bursts(npu), valid=takes, ready=has_room, **burst.fields)
    part = instance("cutter", burst_cutter(npu, BURSTS_AHEAD), burst=passed, **clocked).part
    unanswered = instance("unanswered", credit_queue(npu.bursts_in_flight, 1, late=True), reserve=takes, **clocked)
    connect(source_of(Flow(data=1), valid=takes, data=burst.ends_command), unanswered.push)
    connect(answered, unanswered.pop.ready)
    connect(reads, part.ready)
    drive(join([read.address, read.count, read.offset]), join([part.address, constant(0, 1), part.count, part.lane]))

    flight = instance("flight", pipeline(READ_LATENCY), advance=1, offered=reads, **clocked)
    tag = picked(part, "lane", "count", "ends_burst")
    for i, load in enumerate(bits(flight.loads)):
        tag = vars(registered(f"tag_{i}", clk, load, tag))
    unused(flight.holds, part.ends_command)
    entry = {"data": masked("own_data", data.valid, data.data), **tag}
    pushed, head = join(entry.values()), {name: wire(f"head_{name}", len(field)) for name, field in entry.items()}
    ahead = instance("ahead", credit_queue(words_ahead(npu), len(pushed)), reserve=reads, **clocked)
    connect(source_of(Flow(data=len(pushed)), valid=data.valid, data=pushed), ahead.push)
    connect(pops, ahead.pop.ready)
    drive(join([*head.values(), beat.valid]), bits(ahead.pop.data) + ahead.pop.valid)

    beats = instance("beats", beat_counter(npu), step=sends, last=pops, lane=head["lane"], **clocked)
    strobes = span("strobes", head["lane"], head["count"], npu.word_bytes)
    drive(beat.data, one_of("chosen_data", beats.lines, words(head["data"], npu.bus)))
    drive(beat.strb, one_of("chosen_strobes", beats.lines, words(strobes, npu.bus_bytes)))
    after = bits(strobes)[npu.bus_bytes :: npu.bus_bytes] + constant(0, 1)
    more = one_of("more_strobes", beats.lines, list(after))
    has_part, has_credit, ends_burst = part.valid, ahead.has_credit, head["ends_burst"]
    may_send, expecting, ends_command = unanswered.has_credit, unanswered.pop.valid, unanswered.pop.data

    @always_comb
    def steer() -> None:
        burst.ready.next = has_room and may_send
        takes.next = burst.valid and has_room and may_send
        read.valid.next = has_part and has_credit
        reads.next = has_part and has_credit and read.ready
        sends.next = beat.valid and beat.ready
        pops.next = beat.valid and beat.ready and not more
        beat.last.next = ends_burst and not more
        finished.next = answered and ends_command
        quiet.next = not expecting

    return [steer]
