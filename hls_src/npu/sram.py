"""The SRAM: interleaved single-port banks behind one port, which moves up to a word a clock from any address."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode, index_bits, span
from dexgen.blocks.memory import ram
from dexgen.blocks.pipeline import pipeline, registered
from dexgen.blocks.rotator import rotated
from dexgen.blocks.select import choice, masked, one_of, priority
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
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
from dexgen.npu.links import sram_data, sram_read, sram_write
from dexgen.npu.shape import READ_LATENCY, Npu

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


@module("dexgen_npu_sram")
def sram(npu: Npu) -> Processes:
    """Takes one request a clock, the first in order of priority. Its ready does not wait for its own valid.

    The edge that takes it registers it. On the next the banks work; on the next a read's bytes are picked from them,
    and the others are zeroed; and on the next they are rotated into the one register that all readers see. An access
    that runs past the end raises beyond for a clock, and touches no bank.
    """
    clk, rst, beyond = port_in("clk"), port_in("rst"), port_out("beyond")
    writers = [bundle_in(f"{name}_write", sram_write(npu)) for name in WRITERS]
    readers = [bundle_in(f"{name}_read", sram_read(npu)) for name in READERS]
    answers = [bundle_out(f"{name}_data", sram_data(npu)) for name in READERS]
    ports, word, place_bits = writers + readers, npu.word_bytes, index_bits(npu.word_bytes)

    grant = priority("grant", join(port.valid for port in ports))
    drive(join(port.ready for port in ports), grant.ready)
    chosen, takes, takes_write, takes_read = bits(grant.chosen), wire("takes"), wire("takes_write"), wire("takes_read")
    write_lines, read_lines = alias("write_lines", chosen[: len(writers)]), alias("read_lines", chosen[len(writers) :])
    fields = {name: one_of(name, chosen, [port[name] for port in ports]) for name in ("address", "count", "offset")}
    asked = registered("asked", clk, takes, fields)
    data = registered("given", clk, takes_write, {"data": one_of("data", write_lines, [w.data for w in writers])}).data
    writing = instance("write_flow", pipeline(1), clk=clk, clear=rst, advance=1, offered=takes_write)
    reading = instance("read_flow", pipeline(READ_LATENCY), clk=clk, clear=rst, advance=1, offered=takes_read)
    writes, reads, loads = writing.holds, alias("reads", bits(reading.holds)[0]), bits(reading.loads)
    unused(writing.loads, bits(reading.holds)[1:-1])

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
    columns = span("columns", address[:column_bits], asked.count, 2 * word)
    wrapped = bits(decode("wrapped", address[index_bits(npu.bank_bytes) : column_bits], npu.banks, "below"))
    parts = words(rotated("write_rotator", to_banks, data) * 2, 8 * npu.bank_bytes)
    bank, found = ram(npu.sram_bytes // (2 * word), 8 * npu.bank_bytes), Bits()
    for i, lines in enumerate(words(columns, npu.bank_bytes)):
        enable = instance(f"control_{i}", _bank_control(len(lines)), works=works, lines=lines).enable
        row = choice(f"line_of_{i}", wrapped[i], line, next_line)
        found += instance(
            f"bank_{i}", bank, clk=clk, enable=enable, write=writes, address=row, d=parts[i], byte_enable=lines
        ).q

    owner = registered("owner", clk, loads[0], {"lines": read_lines}).lines
    read = registered("read", clk, loads[1], {"columns": columns, "turn": from_banks, "owner": owner})
    folded = instance("fold", _fold(word), found=found, lines=read.columns).folded
    picked = registered("picked", clk, loads[2], {"data": folded, "turn": read.turn, "owner": read.owner})
    turned = rotated("read_rotator", picked.turn, picked.data)
    answer = registered("answer", clk, loads[3], {"data": turned, "owner": picked.owner})
    drive(join(each.valid for each in answers), masked("answered", bits(reading.holds)[-1], answer.owner))
    for each in answers:
        drive(each.data, answer.data)

    @always_comb
    def accept() -> None:
        takes_write.next = write_lines != 0
        takes_read.next = read_lines != 0
        takes.next = write_lines != 0 or read_lines != 0

    @always_comb
    def locate() -> None:
        stop.next = start + length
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

    return [accept, locate, bound]


@module("dexgen_npu_sram_fold_{word}")
def _fold(word: int) -> Processes:
    """The bytes of a line of two words that have their lines high, as one word. Others are zero."""
    found, folded = port_in("found", 16 * word), port_out("folded", 8 * word)
    kept = join(line * 8 for line in bits(port_in("lines", 2 * word)))
    low, high = (alias(f"half_{i}", half) for i, half in enumerate(words(found, 8 * word)))
    low_kept, high_kept = (alias(f"kept_{i}", half) for i, half in enumerate(words(kept, 8 * word)))

    @always_comb
    def fold() -> None:
        folded.next = (low & low_kept) | (high & high_kept)

    return [fold]
