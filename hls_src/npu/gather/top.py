"""The gatherer's stages, from a command to pieces."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.credit_queue import credit_queue
from dexgen.blocks.pipeline import pipeline, registered
from dexgen.blocks.select import masked
from dexgen.blocks.tree import add_up
from dexgen.hdl import (
    Flow,
    Processes,
    Stream,
    bits,
    bundle_in,
    bundle_out,
    connect,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    sink_of,
    source_of,
    unused,
    wire,
)
from dexgen.npu.fields import KINDS, as_signals, picked
from dexgen.npu.gather.links import WALKED, gather_command, masking, maxima
from dexgen.npu.gather.maximum import running_maximum
from dexgen.npu.gather.padding import clipper, masks
from dexgen.npu.gather.walker import walker
from dexgen.npu.links import pieces, sram_data, sram_read
from dexgen.npu.shape import READ_LATENCY, Npu

QUEUE_DEPTH = READ_LATENCY + 2
"""The clocks until a read's credit can be used again, if its piece is taken at once."""
_PLACE = ("position", "count", "last", "closing", "slides", "turn")


@module("dexgen_npu_gatherer")
def gatherer(npu: Npu) -> Processes:
    """Reads a command's windows, a piece a clock. Pieces go to the array, or in a maximum to the running maximum.

    The edges, from the one that takes a command: 1 starts the walker, 2 and 3 bring its first piece to the read port,
    and 4 can issue it. A piece that is all padding is issued with no read. Each needs one of 6 credits. It is queued
    READ_LATENCY edges later, can leave on the next, and its credit can issue a piece on the one after. The next
    command is taken on the edge after the walker's last piece, so its first piece is issued 3 clocks after that one.

    While must_wait is high, the first piece of the command last taken is not issued. gathered is high when a command's
    last piece is.
    """
    clk, rst, wait, gathered = port_in("clk"), port_in("rst"), port_in("must_wait"), port_out("gathered")
    command, read = bundle_in("command", gather_command(npu)), bundle_out("read", sram_read(npu))
    data, out, results = (
        bundle_in("data", sram_data(npu)),
        bundle_out("pieces", pieces(npu)),
        bundle_out("maxima", maxima(npu)),
    )
    takes, start, advance, may_issue, issues = map(wire, ("takes", "start", "advance", "may_issue", "issues"))
    convolves, place_bits = wire("convolves"), len(read.offset)

    current = registered("current", clk, takes, command.fields)
    walked = as_signals(picked(current, *WALKED))
    step = instance("walker", walker(npu), clk=clk, rst=rst, start=start, advance=advance, command=walked).piece
    walking = step.valid
    front = instance("front", pipeline(2), clk=clk, clear=rst, advance=advance, offered=walking)
    holds, loads = front.holds, bits(front.loads)
    found = registered("found", clk, loads[0], step.fields)

    where = picked(found, "x", "row", "in_rows", "count")
    clipped = instance("clipper", clipper(npu), base=current.source_base, row_bytes=current.row_bytes, **where)
    lane = masked("lane", convolves, bits(found.position).padded(max(place_bits, len(found.position)))[:place_bits])
    span = {"lane": lane, "offset": add_up("offset", [lane, bits(clipped.lead)[:-1]], place_bits)}
    span |= {"length": clipped.length, **picked(found, *_PLACE, "first")}
    asked = registered(
        "asked", clk, loads[1], span | {"address": clipped.address, "reads": clipped.reads, "ends": found.final_piece}
    )
    drive(join([read.address, read.count, read.offset]), join([asked.address, asked.length, asked.offset]))
    unused(bits(clipped.lead)[-1], data.valid)

    # A piece's tag waits out the SRAM's latency. A command's settings move along only with its first piece.
    carried = picked(current, *KINDS, "is_signed", *masking(npu))
    settings = registered("asked_setting", clk, masked("asks_first", found.first, loads[1]), carried)
    flight, tag = instance("flight", pipeline(READ_LATENCY), clk=clk, clear=rst, advance=1, offered=issues), asked
    for i, load in enumerate(bits(flight.loads)):
        settings = registered(f"setting_{i}", clk, masked(f"first_{i}", tag.first, load), vars(settings))
        tag = registered(f"tag_{i}", clk, load, picked(tag, *span))
    arrives = bits(flight.holds)[-1]
    unused(tag.first, bits(flight.holds)[:-1])

    ports = picked(tag, "lane", "count", "offset", "length") | picked(settings, *masking(npu))
    entry = {"data": instance("masks", masks(npu), valid=arrives, data=data.data, **ports).piece}
    entry |= picked(tag, *_PLACE) | picked(settings, "depthwise", "is_signed")
    is_tap, head_valid, head_ready, tap_valid = map(wire, ("is_tap", "head_valid", "head_ready", "tap_valid"))
    pushed, popped = join([*entry.values(), settings.maximum]), join([*(out[name] for name in entry), is_tap])
    queue = instance("queue", credit_queue(QUEUE_DEPTH, len(pushed)), clk=clk, clear=rst, reserve=issues)
    connect(source_of(Flow(data=len(pushed)), valid=arrives, data=pushed), queue.push)
    connect(queue.pop, sink_of(Stream(data=len(popped)), valid=head_valid, ready=head_ready, data=popped))
    has_credit, tap_ready, taps = queue.has_credit, wire("tap_ready"), picked(out, "data", "is_signed", "last")
    tap_stream = Stream(**{name: len(field) for name, field in taps.items()})
    offered = source_of(tap_stream, valid=tap_valid, ready=tap_ready, **taps)
    instance("maximum", running_maximum(npu), clk=clk, rst=rst, taps=offered, results=results)

    @always_comb
    def permit() -> None:
        convolves.next = not current.depthwise and not current.maximum
        may_issue.next = holds[1] and has_credit and not (wait and asked.first)

    @always_comb
    def issue() -> None:
        read.valid.next = may_issue and asked.reads
        issues.next = may_issue and (read.ready or not asked.reads)

    @always_comb
    def flow() -> None:
        advance.next = issues or not holds[1]
        gathered.next = issues and asked.ends

    @always_comb
    def invite() -> None:
        # The clipper must be done with the fields, and `wait` must not meet the first piece of an earlier command.
        command.ready.next = not start and not walking and advance and not (holds[0] and found.first)

    @always_comb
    def take() -> None:
        takes.next = command.valid and command.ready

    @always_comb
    def deal() -> None:
        out.valid.next = head_valid and not is_tap
        tap_valid.next = head_valid and is_tap
        head_ready.next = tap_ready if is_tap else out.ready

    @always(clk.posedge)
    def begin_walk() -> None:
        start.next = takes and not rst

    return [permit, issue, flow, invite, take, deal, begin_walk]
