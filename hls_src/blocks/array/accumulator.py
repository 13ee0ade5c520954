"""One resident filter's tile of accumulators, its constants and its result register."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.array.shape import CYCLE_BITS, VALUE_BITS, Array
from dexgen.blocks.array.taps import complement_if
from dexgen.blocks.array.verdict import RECORD_BITS, activation, reaches, report
from dexgen.blocks.gating import branch, latch_rows
from dexgen.blocks.select import masked, one_of
from dexgen.blocks.storage import gated_register, weight_row, write_latch
from dexgen.blocks.tree import word_adder
from dexgen.codes import EXIT_BITS, MODE_BITS
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
    bits,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    wire,
)


def constant_fields(array: Array, sum_bits: int) -> dict[str, int]:
    """The constants of a filter whose beats sum to `sum_bits`, with their widths."""
    fields = {"start": sum_bits + 1} if array.serial else {}
    if "sign" in array.policies:
        fields["span"] = sum_bits
    return {**fields, "offsets": array.offsets * VALUE_BITS}


@module("array_tile_{slots}x{width}")
def tile_file(slots: int, width: int) -> Processes:
    """A word of latches for each slot. q is the word whose line is high, or zero if read is low.

    It takes d on a rising edge with write and advance high. write must settle before clk falls.
    tops has the top bit of every word.
    """
    clk, lines, read = port_in("clk"), port_in("lines", slots), port_in("read")
    write, advance, d = port_in("write"), port_in("advance"), port_in("d", width)
    q, tops, writing = port_out("q", width), port_out("tops", slots), wire("writing")
    staged = instance("master", write_latch(width), clk=clk, enable=write, d=d).q
    enables = masked("enables", writing, lines)
    words = latch_rows("word", branch("any_word", clk, writing), enables, [staged] * slots)
    drive(q, one_of("choice", masked("reads", read, lines), words))
    drive(tops, join(bits(word)[-1] for word in words))

    @always_comb
    def gate() -> None:
        writing.next = write and advance

    return [gate]


@module("array_accumulator_control", flatten=True)
def _control() -> Processes:
    """When an accumulator's parts move. A filter whose output has left moves only to hand over its record."""
    rst, advance, used = port_in("rst"), port_in("advance"), port_in("used")
    arriving, active, judging = port_in("arriving"), port_in("active"), port_in("judging")
    valid, first, final, negative = port_in("valid"), port_in("first"), port_in("is_final"), port_in("negative")
    load, read, start, write = port_out("load"), port_out("read"), port_out("start"), port_out("write")
    offset, finish, deliver = port_out("offset"), port_out("finish"), port_out("deliver")
    running = port_out("running")

    @always_comb
    def derive() -> None:
        load.next = arriving and advance
        read.next = not first and (active or (used and valid and final))
        start.next = first and not negative and active
        write.next = active and not final
        offset.next = judging or final
        finish.next = active and final
        deliver.next = rst or (advance and used and valid and final)
        running.next = not rst

    return [derive]


@module("array_departure_{width}", flatten=True)
def _departure(width: int) -> Processes:
    """The word to store: the sum so far, or for an output that leaves, its record under a top bit of 1."""
    may_fall, below, above = port_in("may_fall"), port_in("below"), port_in("above")
    done, total, word = port_in("done", RECORD_BITS - 1), port_in("total", width), port_out("word", width + 1)
    leaving, low = wire("leaving"), wire("low", RECORD_BITS)
    record, kept = alias("record", bits(done) + above), alias("kept", bits(total)[:RECORD_BITS])
    drive(word, bits(low) + bits(total)[RECORD_BITS:] + leaving)

    @always_comb
    def judge() -> None:
        leaving.next = (may_fall and below) or above

    @always_comb
    def choose() -> None:
        low.next = record if leaving else kept

    return [judge, choose]


@module("array_accumulator_{sum_bits}_to_{width}")
def accumulator(array: Array, sum_bits: int, width: int) -> Processes:
    """Adds each beat's sum into its slot, and at the final step registers the slot's result.

    In a serial array, total = 2 * total + sum, from start, which is minus the sum of an empty plane; on a sign
    plane it is minus the sum. Either way it is start plus the products so far. Otherwise total = total + sum.
    value = total + the step's offset. At the final step that is the result. Before it, the output leaves
    if value is negative, or in sign mode if it reaches span; left then tells the front for the slot that it asks about.
    """
    clk, advance = port_in("clk"), port_in("advance")
    marks = {name: port_in(name) for name in ("rst", "used", "arriving", "active", "valid", "first", "is_final")}
    slots, mode = port_in("slots", array.tile), port_in("mode", MODE_BITS)
    negative = port_in("negative") if array.serial else constant(0, 1)
    may_fall = port_in("may_fall") if array.exits else constant(0, 1)
    moves = instance("control", _control(), advance=advance, negative=negative, judging=may_fall, **marks)
    beat = instance("beat", gated_register(sum_bits), clk=clk, enable=moves.load, d=port_in("sum", sum_bits)).q

    fields = constant_fields(array, sum_bits)
    offered, held = join(port_in(f"new_{n}", w) for n, w in fields.items()), {n: wire(n, w) for n, w in fields.items()}
    write = {"clk": port_in("write_clk"), "enable": port_in("write")}
    instance("constants", weight_row(len(offered)), **write, d=offered, q=join(held.values()))

    kept = width - 1 if array.serial else width  # The last doubling is never stored.
    stored, tops = wire("stored", kept + bool(array.exits)), wire("tops", array.tile)
    earlier, addend = bits(stored)[:kept], bits(beat).padded(width)
    if array.serial:
        start = bits(held["start"]).sign_extended(kept)
        earlier = bits(negative) + one_of("earlier", constant(1, 1) + moves.start, [earlier, start])
        addend = instance("sign_plane", complement_if(width), flip=negative, word=addend).result
    total = bits(instance("accumulate", word_adder(width), a=earlier, b=addend).total)

    offsets = [bits(held["offsets"])[i * VALUE_BITS : (i + 1) * VALUE_BITS] for i in range(array.offsets)]
    offset = one_of("offset", port_in("steps", array.offsets), offsets) if array.exits else offsets[0]
    judged = bits(masked("judged", moves.offset, total))
    judged = judged.sign_extended(VALUE_BITS) if array.serial else judged.padded(VALUE_BITS)
    value = bits(instance("compare", word_adder(VALUE_BITS), a=judged, b=offset).total)
    finished = masked("finished", moves.finish, value)
    result = bits(instance("activation", activation(), mode=mode, value=finished).result)
    outputs, word = bits(port_out("value", VALUE_BITS)), total[:kept]

    if array.serial:
        done = port_in("done", RECORD_BITS - 1)
        reasons = {name: port_in(name, EXIT_BITS) for name in ("fall_reason", "last_reason")}
        record = masked("record", marks["is_final"], bits(stored)[:RECORD_BITS]) if array.exits else 0
        told = instance("report", report(), active=marks["active"], done=done, record=record, **reasons)
        result = bits(one_of("outcome", constant(3, 2), [result, told.rose])) + told.reason + told.cycles
        outputs = outputs + port_out("reason", EXIT_BITS) + port_out("cycles", CYCLE_BITS)
    if array.exits:
        above: Bits = constant(0, 1)
        if "span" in held:
            may_rise = port_in("may_rise")
            risen = instance("reach", reaches(sum_bits), value=masked("rising", may_rise, value), span=held["span"])
            above = masked("above", may_rise, risen.above)
        verdict = {"may_fall": may_fall, "below": value[-1], "above": above}
        word = instance("departure", _departure(kept), **verdict, done=done, total=word).word
        drive(port_out("left"), one_of("asked", port_in("front", array.tile), list(bits(tops))))

    access = {"lines": slots, "read": moves.read, "write": moves.write, "advance": advance}
    instance("tile", tile_file(array.tile, len(stored)), clk=clk, **access, d=word, q=stored, tops=tops)
    cleared = masked("cleared", moves.running, result)
    instance("result", gated_register(len(outputs)), clk=clk, enable=moves.deliver, d=cleared, q=outputs)
    unused(*([bits(stored)[-1]] if array.exits else [tops]), *([] if array.serial else [moves.start]))
    return []
