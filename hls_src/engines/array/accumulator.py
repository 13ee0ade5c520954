"""One resident filter's tile of accumulators, its constants and its result register."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.gating import branch, latch_rows
from dexgen.blocks.select import complement_if, masked, one_of
from dexgen.blocks.storage import gated_register, weight_row, write_latch
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.engines.array.exit_logic import RECORD_BITS, activation, departure, reaches, report
from dexgen.engines.array.links import (
    beat_marks,
    filter_constants,
    filter_result,
    result_rules,
)
from dexgen.engines.array.shape import VALUE_BITS, Array
from dexgen.hdl import (
    Bits,
    Instance,
    Net,
    Processes,
    Wiring,
    bits,
    bundle_in,
    bundle_out,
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


@module("array_tile_{slots}x{width}")
def tile_file(slots: int, width: int) -> Processes:
    """A word of latches for each slot. q is the word whose line is high, or zero if read is low.

    It takes d, from a write latch, on a rising edge with write high. tops has the top bit of every word.
    """
    clk, lines, read, write = port_in("clk"), port_in("lines", slots), port_in("read"), port_in("write")
    d, q, tops = port_in("d", width), port_out("q", width), port_out("tops", slots)
    words = latch_rows("word", branch("any_word", clk, write), masked("enables", write, lines), [d] * slots)
    drive(q, one_of("choice", masked("reads", read, lines), words))
    drive(tops, join(bits(word)[-1] for word in words))
    return []


@module("array_accumulator_control", flatten=True)
def _control() -> Processes:
    """When an accumulator's parts move. A filter whose output has left moves only to hand over its record."""
    rst, advance, used = port_in("rst"), port_in("advance"), port_in("used")
    arriving, active = port_in("arriving"), port_in("active")
    valid, first, final, negative = port_in("valid"), port_in("first"), port_in("is_final"), port_in("negative")
    load, read, start = port_out("load"), port_out("read"), port_out("start")
    stage, write, finish = port_out("stage"), port_out("store"), port_out("finish")
    deliver, running = port_out("deliver"), port_out("running")

    @always_comb
    def derive() -> None:
        load.next = arriving and advance
        read.next = not first and (active or (used and final))
        start.next = first and not negative and active
        stage.next = active and not final
        write.next = active and not final and advance
        finish.next = active and final
        deliver.next = rst or (advance and used and valid and final)
        running.next = not rst

    return [derive]


@module("array_late_delivery", flatten=True)
def _late_delivery() -> Processes:
    """When a result that is finished a clock after its last beat is registered."""
    rst, advance, used, due = port_in("rst"), port_in("advance"), port_in("used"), port_in("due")
    deliver = port_out("deliver")

    @always_comb
    def derive() -> None:
        deliver.next = rst or (advance and used and due)

    return [derive]


def _doubling(moves: Instance, negative: Net, stored: Bits, start: Net, beat: Net) -> Bits:
    """2 * stored + beat, or on the first plane 2 * start + beat; on a sign plane, -beat."""
    # The ones above a complemented beat come in on the other side, which leaves only a carry to ripple up there.
    words = [stored, bits(start).sign_extended(len(stored)), constant(-1 << len(beat) - 1, len(stored))]
    earlier = one_of("earlier", constant(1, 1) + moves.start + negative, words)
    addend = instance("sign_plane", complement_if(len(beat)), flip=negative, word=beat).result
    return bits(add_columns("accumulate", columns_of([bits(negative) + earlier, addend]), len(stored) + 1))


def _summing(moves: Instance, stored: Bits, offset: Bits, beat: Net) -> tuple[Bits, Bits]:
    """The running sum, which starts from the offset's low bits; and that sum with the offset's high bits too."""
    low = min(len(stored) - 1, VALUE_BITS - 1)
    earlier = one_of("earlier", constant(1, 1) + moves.start, [stored, offset[:low]])
    total = bits(add_columns("accumulate", columns_of([earlier, beat]), len(stored)))
    return total, total[:low] + add_columns("top", columns_of([total[low:], offset[low:]]), VALUE_BITS - low)


@module("array_accumulator_{sum_bits}_to_{width}")
def accumulator(array: Array, sum_bits: int, width: int) -> Processes:
    """Adds each beat's sum into its slot, and at the final step registers the slot's result.

    A parallel array's result is the offset plus all the sums. A serial one keeps start, which is minus the sum of an
    empty plane, plus the products so far, and adds each step's offset to that. At the final step this is the result.
    Before it, the output leaves if this is negative, or in sign mode if it reaches span. Its slot then holds a
    record under a top bit of 1, and left is that bit of the slot whose line is high in front.
    """
    clk, rst, advance = port_in("clk"), port_in("rst"), port_in("advance")
    used, arriving, active = port_in("used"), port_in("arriving"), port_in("active")
    marks, rules = bundle_in("marks", beat_marks(array), prefix=""), bundle_in("rules", result_rules(array), prefix="")
    new, outcome = (
        bundle_in("new", filter_constants(array, sum_bits)),
        bundle_out("outcome", filter_result(array), prefix=""),
    )
    negative = marks.negative if array.serial else 0
    moves = instance(
        "control",
        _control(),
        rst=rst,
        advance=advance,
        used=used,
        arriving=arriving,
        active=active,
        valid=marks.valid,
        first=marks.first,
        is_final=marks.is_final,
        negative=negative,
    )
    beat = instance("beat", gated_register(sum_bits), clk=clk, enable=moves.load, d=port_in("sum", sum_bits)).q

    offered, held = join(new.fields.values()), {name: wire(name, len(field)) for name, field in new.fields.items()}
    write = {"clk": port_in("write_clk"), "enable": port_in("write")}
    instance("constants", weight_row(len(offered)), **write, d=offered, q=join(held.values()))
    offsets = [bits(held["offsets"])[i * VALUE_BITS : (i + 1) * VALUE_BITS] for i in range(array.offsets)]

    def closed(name: str, word: Wiring) -> Bits:
        """`word` as the stage that finishes the result sees it."""
        if not array.late_result:
            return bits(word)
        return bits(instance(name, gated_register(len(word)), clk=clk, enable=advance, d=word).q)

    finish, deliver = moves.finish, moves.deliver
    if array.late_result:
        late = instance("late", _late_delivery(), rst=rst, advance=advance, used=used, due=marks.due)
        finish, deliver, active = 1, late.deliver, 1
        unused(moves.finish, moves.deliver)

    stored = bits(wire("stored", width + bool(array.exits)))
    if array.serial:
        total = _doubling(moves, negative, stored[:width], held["start"], beat)
        offset = one_of("offset", marks.steps, offsets) if array.exits else offsets[0]
        # With its sign inverted, total is 2**width too large, which the offsets allow for. No sign is extended.
        excess = closed("closed", total[:-1] + instance("excess", complement_if(1), flip=1, word=total[-1]).result)
        value = bits(add_columns("compare", columns_of([excess, offset]), VALUE_BITS))
    else:
        total, value = _summing(moves, stored, offsets[0], beat)
        value = closed("closed", value)
    finished = instance("activation", activation(), finish=finish, mode=rules.mode, value=value)
    unclamped, kept = wire("unclamped", VALUE_BITS), wire("kept")
    drive(outcome.value, masked("clamped", kept, unclamped))
    result, outputs, word = bits(finished.result), bits(unclamped), total[:width]

    if array.serial:
        done = marks.done
        reasons = {"fall_reason": rules.fall_reason, "last_reason": rules.last_reason}
        record = masked("record", marks.is_final, stored[:RECORD_BITS]) if array.exits else 0
        told = instance("report", report(), active=active, done=closed("closed_done", done), record=record, **reasons)
        result = bits(one_of("outcome", constant(3, 2), [result, told.rose])) + told.reason + told.cycles
        outputs = outputs + outcome.reason + outcome.cycles
    cleared = masked("cleared", moves.running, result + finished.kept)
    instance("result", gated_register(len(cleared)), clk=clk, enable=deliver, d=cleared, q=outputs + kept)

    if array.exits:
        large = constant(0, 1)
        if "span" in held:
            rising = {"enable": rules.may_rise, "value": value[:-1], "span": held["span"]}
            large = instance("reach", reaches(sum_bits), **rising).is_large
        word = word + done + large + masked("below", rules.may_fall, value[-1])
    word = bits(instance("master", write_latch(len(word)), clk=clk, enable=moves.stage, d=word).q)
    if array.exits:  # After the write latch, where it can borrow time from the next clock.
        exiting = {"done": word[width:-2], "is_large": word[-2], "below": word[-1]}
        word = instance("departure", departure(width), total=word[:width], **exiting).word
    file = tile_file(array.tile, len(stored))
    tops = instance("tile", file, clk=clk, lines=marks.slots, read=moves.read, write=moves.store, d=word, q=stored).tops
    if array.exits:
        drive(port_out("left"), one_of("asked", port_in("front", array.tile), list(bits(tops))))
    unused(stored[width:], Bits() if array.exits else tops)
    return []
