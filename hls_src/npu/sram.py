"""The SRAM: interleaved single-port banks behind one port, which moves up to a word a clock from any address."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode, index_bits, span
from dexgen.blocks.memory import ram
from dexgen.blocks.pipeline import pipeline, registered
from dexgen.blocks.rotator import rotated
from dexgen.blocks.select import choice, masked, one_of, one_of_many, priority
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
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
    widened,
    wire,
    words,
)
from dexgen.npu.links import sram_data, sram_read, sram_write, weight_data, weight_read
from dexgen.npu.shape import READ_LATENCY, WEIGHT_LATENCY, Npu

WRITERS = ("result", "load")
READERS = ("store", "operand", "gather", "weight")
"""With the writers ahead of them, in order of priority."""


@module("dexgen_npu_bank_control", flatten=True)
def _bank_control(columns: int) -> Processes:
    """A bank works only if the access has one of its bytes."""
    works, lines, enable = port_in("works"), port_in("lines", columns), port_out("enable")

    @always_comb
    def test() -> None:
        enable.next = works and lines != 0

    return [test]


@module("dexgen_npu_sram", flatten=True)  # By itself it would need a buffer for each copy of the answer.
def sram(npu: Npu) -> Processes:
    """Takes one request a clock, the first in order of priority. Its ready does not wait for its own valid.

    The edge that takes it registers it. On the next the banks work; on the next a read's bytes are picked from them,
    and the others are zeroed; and on the next they are rotated into the one register that all readers see. An access
    that runs past the end raises beyond for a clock, and touches no bank.

    Weights lie in whole words. They need no rotation, so two words of them come at once, as they are picked.
    """
    clk, rst, beyond = port_in("clk"), port_in("rst"), port_out("beyond")
    writers = [bundle_in(f"{name}_write", sram_write(npu)) for name in WRITERS]
    readers = [bundle_in(f"{name}_read", sram_read(npu)) for name in READERS[:-1]]
    answers = [bundle_out(f"{name}_data", sram_data(npu)) for name in READERS[:-1]]
    readers.append(bundle_in("weight_read", weight_read(npu)))
    weights = bundle_out("weight_data", weight_data(npu))
    ports, word, place_bits = writers + readers, npu.word_bytes, index_bits(npu.word_bytes)

    grant = priority("grant", join(port.valid for port in ports))
    drive(join(port.ready for port in ports), grant.ready)
    chosen, takes, takes_write, takes_read = bits(grant.chosen), wire("takes"), wire("takes_write"), wire("takes_read")
    write_lines, read_lines = alias("write_lines", chosen[: len(writers)]), alias("read_lines", chosen[len(writers) :])
    fields = {name: one_of(name, chosen, [port[name] for port in ports]) for name in ("address", "count", "offset")}
    asked = registered("asked", clk, takes, fields)
    given = one_of_many("data", write_lines, [writer.data for writer in writers])
    data = registered("given", clk, takes_write, {"data": given}).data
    writing = instance("write_flow", pipeline(1), clk=clk, clear=rst, advance=1, offered=takes_write)
    reading = instance("read_flow", pipeline(WEIGHT_LATENCY), clk=clk, clear=rst, advance=1, offered=takes_read)
    writes, reads, loads = writing.holds, alias("reads", bits(reading.holds)[0]), bits(reading.loads)
    unused(writing.loads)

    # A line of the banks is two words. Banks before the first that an access uses have its bytes in the next line.
    address, column_bits = bits(asked.address), place_bits + 1
    column, line = alias("column", address[:place_bits]), alias("line", address[column_bits:-1])
    start, length = (widened(net, len(address) + 1) for net in (asked.address, asked.count))
    stop, next_line, works, limit = (
        wire("stop", len(start)),
        wire("next_line", len(line)),
        wire("works"),
        npu.sram_bytes,
    )
    to_banks, from_banks, offset = wire("to_banks", place_bits), wire("from_banks", place_bits), asked.offset
    columns, further = wire("enabled_columns", 2 * word), wire("further", len(start))
    wrapped = bits(decode("wrapped", address[index_bits(npu.bank_bytes) : column_bits], npu.banks, "below"))
    parts = words(rotated("write_rotator", to_banks, data) * 2, 8 * npu.bank_bytes)
    bank, found = ram(npu.sram_bytes // (2 * word), 8 * npu.bank_bytes), Bits()
    for i, lines in enumerate(words(columns, npu.bank_bytes)):
        enable = instance(f"control_{i}", _bank_control(len(lines)), works=works, lines=lines).enable
        row = choice(f"line_of_{i}", wrapped[i], line, next_line)
        found += instance(
            f"bank_{i}", bank, clk=clk, enable=enable, write=writes, address=row, d=parts[i], byte_enable=lines
        ).q

    owner = registered("owner", clk, loads[0], {"lines": read_lines, "both": readers[-1].both})
    kept = {"columns": columns, "turn": from_banks, "owner": owner.lines, "is_high": address[place_bits]}
    read = registered("read", clk, loads[1], kept)
    has_found, for_weights, for_others = (
        alias("has_found", bits(reading.holds)[1]),
        wire("for_weights"),
        wire("for_others"),
    )
    is_weight, both, doubled = alias("is_weight", bits(read.owner)[-1]), owner.both, wire("doubled")
    wants_weights = alias("wants_weights", bits(owner.lines)[-1])
    columns_asked = bits(span("columns", address[:column_bits], asked.count, 2 * word))
    drive(
        columns,
        one_of("or_next", constant(1, 1) + doubled, [columns_asked, columns_asked[word:] + columns_asked[:word]]),
    )
    halves = {"found": found, "lines": read.columns, "is_high": read.is_high, "for_weights": for_weights}
    fold = instance("fold", _fold(word), **halves, rows=weights.data)
    drive(weights.valid, for_weights)

    turning = instance(
        "turn_flow", pipeline(READ_LATENCY - WEIGHT_LATENCY), clk=clk, clear=rst, advance=1, offered=for_others
    )
    unused(bits(turning.holds)[:-1])
    picks, answers_now = bits(turning.loads)
    picked = registered("picked", clk, picks, {"data": fold.folded, "turn": read.turn, "owner": bits(read.owner)[:-1]})
    turned = rotated("read_rotator", picked.turn, picked.data)
    answer = registered("answer", clk, answers_now, {"data": turned, "owner": picked.owner})
    drive(join(each.valid for each in answers), masked("answered", bits(turning.holds)[-1], answer.owner))
    for each in answers:
        drive(each.data, answer.data)

    @always_comb
    def accept() -> None:
        takes_write.next = write_lines != 0
        takes_read.next = read_lines != 0
        takes.next = write_lines != 0 or read_lines != 0

    @always_comb
    def sort() -> None:
        doubled.next = reads and wants_weights and both
        for_weights.next = has_found and is_weight
        for_others.next = has_found and not is_weight

    @always_comb
    def extend() -> None:
        further.next = word if doubled else 0

    @always_comb
    def locate() -> None:
        stop.next = start + length + further
        next_line.next = line + 1
        from_banks.next = column - offset
        if writes:  # Reads leave the write rotator still.
            to_banks.next = offset - column
        else:
            to_banks.next = 0

    @always_comb
    def bound() -> None:
        works.next = (writes or reads) and stop <= limit
        beyond.next = (writes or reads) and stop > limit

    return [accept, sort, extend, locate, bound]


@module("dexgen_npu_sram_fold_{word}")
def _fold(word: int) -> Processes:
    """The bytes of a line of two words that have their lines high, as one word. Others are zero.

    While for_weights is high, rows has them as two words, from the high one if is_high says so.
    """
    is_high, for_weights, order = port_in("is_high"), port_in("for_weights"), wire("order", 2)
    first, second = wire("first", 8 * word), wire("second", 8 * word)
    drive(port_out("rows", 16 * word), one_of_many("rows", order, [join([first, second]), join([second, first])]))
    found, folded = port_in("found", 16 * word), port_out("folded", 8 * word)
    kept = join(line * 8 for line in bits(port_in("lines", 2 * word)))
    low, high = (alias(f"half_{i}", half) for i, half in enumerate(words(found, 8 * word)))
    low_kept, high_kept = (alias(f"kept_{i}", half) for i, half in enumerate(words(kept, 8 * word)))

    @always_comb
    def pick() -> None:
        first.next = low & low_kept
        second.next = high & high_kept
        if not for_weights:
            order.next = 0
        elif is_high:
            order.next = 2
        else:
            order.next = 1

    @always_comb
    def fold() -> None:
        folded.next = first | second

    return [pick, fold]
