"""The output unit's control: which command it is on, and when a beat of results may enter."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.storage import gated_register
from dexgen.hdl import Processes, Signals, bundle_in, bundle_out, instance, module, port_in, port_out, wire
from dexgen.npu.commands import SIZE_BITS, Combine
from dexgen.npu.fields import signals_of
from dexgen.npu.output.chunks import chunk_counter
from dexgen.npu.shape import Npu

SEQUENCED = ("maximum", "end", "raw", "combine", "filters")
SOURCES = Signals(sums=1, maxima=1, seconds=1)
_NONE = int(Combine.NONE)


@module("dexgen_npu_tally", flatten=True)
def _tally() -> Processes:
    """some is high while there have been more ups than downs, by 1 to 3."""
    clk, rst, up, down, some = port_in("clk"), port_in("rst"), port_in("up"), port_in("down"), port_out("some")
    count = wire("count", 2)

    @always_comb
    def report() -> None:
        some.next = count != 0

    @always(clk.posedge)
    def follow() -> None:
        if rst:
            count.next = 0
        elif up and not down:
            count.next = count + 1
        elif down and not up:
            count.next = count - 1

    return [report, follow]


@module("dexgen_npu_output_sequencer")
def sequencer(npu: Npu) -> Processes:
    """From the clock after start, lets in a beat on each clock with advance, until the command's last.

    A beat `enters` the requantizers. Raw sums and maxima `bypass` them, once they are empty. A command without `end`
    has no beats: it `lapses` when all is drained, and both its weights and its inputs have been read.
    """
    clk, rst, start, pixels = port_in("clk"), port_in("rst"), port_in("start"), port_in("pixels", SIZE_BITS)
    held = bundle_in("held", signals_of(npu, *SEQUENCED))
    valid, ready = bundle_in("valid", SOURCES), bundle_out("ready", SOURCES)
    advance, empty, drained = port_in("advance"), port_in("empty"), port_in("drained")
    busy, enters, bypasses, lapses = map(port_out, ("busy", "enters", "bypasses", "lapses"))
    first, pixel_ends, command_ends, moves = map(port_out, ("first", "pixel_ends", "command_ends", "moves"))

    left, new_left = wire("left", SIZE_BITS), wire("new_left", SIZE_BITS)
    instance("pixels_left", gated_register(SIZE_BITS), clk=clk, enable=moves, d=new_left, q=left)
    sums_move, done, array_done, scaled, direct = map(wire, ("sums_move", "done", "array_done", "scaled", "direct"))
    counter = instance("chunks", chunk_counter(npu), clk=clk, rst=rst, step=sums_move, filters=held.filters)
    last_chunk = counter.last
    chunk = port_out("chunk", len(counter.chunk))
    has_weights = instance("weights", _tally(), clk=clk, rst=rst, up=port_in("fetched"), down=array_done).some
    has_inputs = instance("inputs", _tally(), clk=clk, rst=rst, up=port_in("gathered"), down=done).some
    counted = counter.chunk

    @always_comb
    def permit() -> None:
        scaled.next = busy and held.end and not held.maximum and not held.raw and advance
        direct.next = busy and held.end and empty and advance
        lapses.next = busy and not held.end and drained and has_weights and has_inputs
        pixel_ends.next = held.maximum or last_chunk
        command_ends.next = (held.maximum or last_chunk) and left == 1
        chunk.next = counted
        if start:
            new_left.next = pixels
        else:
            new_left.next = left - 1

    @always_comb
    def invite() -> None:
        ready.sums.next = (scaled and (held.combine == _NONE or valid.seconds)) or (
            direct and held.raw and not held.maximum
        )
        ready.maxima.next = direct and held.maximum
        ready.seconds.next = scaled and valid.sums
        enters.next = scaled and valid.sums and (held.combine == _NONE or valid.seconds)
        bypasses.next = direct and ((held.maximum and valid.maxima) or (not held.maximum and held.raw and valid.sums))

    @always_comb
    def step() -> None:
        sums_move.next = valid.sums and ready.sums
        moves.next = start or ((enters or bypasses) and pixel_ends)
        done.next = lapses or ((enters or bypasses) and command_ends)

    @always_comb
    def account() -> None:
        array_done.next = done and not held.maximum

    @always(clk.posedge)
    def follow() -> None:
        busy.next = not rst and (start or (busy and not done))
        if start:
            first.next = True
        elif enters:
            first.next = False

    return [permit, invite, step, account, follow]
