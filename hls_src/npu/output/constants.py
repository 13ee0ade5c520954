"""A command's scales and table. The next command's are loaded beside this one's, so none can be stale."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.memory import is_macro, single_port
from dexgen.blocks.select import choice, masked, one_of, select
from dexgen.blocks.storage import shadow_row, weight_row
from dexgen.codes import MULTIPLIER_BITS, SHIFT_BITS
from dexgen.hdl import (
    Flow,
    MemoryPort,
    Processes,
    WritePort,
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
    source_of,
    unused,
    wire,
    words,
)
from dexgen.npu.output.links import chunks, operand_request
from dexgen.npu.raster import address_sum
from dexgen.npu.shape import SCALE_ROWS, TABLE_BYTES, TABLE_ROW_BYTES, Npu

SCALE_BITS = MULTIPLIER_BITS + SHIFT_BITS
_ROW_BITS = (8, 8, 8, MULTIPLIER_BITS - 24, SHIFT_BITS)
TABLE_ROWS = TABLE_BYTES // TABLE_ROW_BYTES


@module("dexgen_npu_constant_loader")
def constant_loader(npu: Npu) -> Processes:
    """While wanted, asks for the five rows of scales and then, with lookup, for the table: a read a clock, if allowed.

    arrives marks each answer, which scale_rows or table_row then places. loaded is high from the clock after the last
    answer until restart.
    """
    clk, restart, wanted, allowed = port_in("clk"), port_in("restart"), port_in("wanted"), port_in("allowed")
    lookup, filters = port_in("lookup"), port_in("filters", npu.groups.bit_length())
    scales, table = port_in("scales", npu.address_bits), port_in("table_address", npu.address_bits)
    request, arrives, loaded = bundle_out("request", operand_request(npu)), port_in("arrives"), port_out("loaded")
    row_bits = index_bits(TABLE_ROWS)
    scale_rows, table_row = port_out("scale_rows", SCALE_ROWS), bundle_out("table_row", Flow(row=row_bits))

    # Rows are counted from -5, so that the table's are from 0.
    width = row_bits + 2
    asked, answered, stop, first = (
        wire("asked", width),
        wire("answered", width),
        wire("stop", width),
        2**width - SCALE_ROWS,
    )
    scale, asks_scale = wire("scale", 3), alias("asks_scale", bits(asked)[-1])
    scale_offset = constant(0, index_bits(npu.groups)) + scale
    table_offset = constant(0, index_bits(TABLE_ROW_BYTES)) + bits(asked)[:row_bits]
    size = max(len(scale_offset), len(table_offset))
    offset = choice("offset", asks_scale, table_offset.padded(size), scale_offset.padded(size))
    drive(request.address, address_sum("row_start", choice("base", asks_scale, table, scales), offset))
    drive(request.count, choice("length", asks_scale, constant(TABLE_ROW_BYTES, len(filters)), filters))
    is_scale, answered_scale = wire("is_scale"), wire("answered_scale", 3)
    drive(scale_rows, masked("scale_arrives", is_scale, decode("scale_row", answered_scale, SCALE_ROWS)))
    drive(table_row.row, bits(answered)[:row_bits])

    @always_comb
    def place() -> None:
        stop.next = TABLE_ROWS if lookup else 0
        scale.next = asked[3:] + SCALE_ROWS
        answered_scale.next = answered[3:] + SCALE_ROWS
        is_scale.next = arrives and answered >= first
        table_row.valid.next = arrives and answered < first

    @always_comb
    def ask() -> None:
        request.valid.next = wanted and allowed and asked != stop
        loaded.next = answered == stop

    @always(clk.posedge)
    def count() -> None:
        if request.valid and request.ready:
            asked.next = asked + 1
        if arrives:
            answered.next = answered + 1
        if restart:
            asked.next = first
            answered.next = first

    return [place, ask, count]


@module("dexgen_npu_scale_store")
def scale_store(npu: Npu) -> Processes:
    """writes puts data in a row of the shadow, and swap, in a later clock, puts the shadow to use.

    scales has a multiplier and a shift for each requantizer, from the chunk whose line is high.
    """
    clk, writes, data = port_in("clk"), port_in("writes", SCALE_ROWS), port_in("data", 8 * npu.word_bytes)
    swap, chunk, rows = port_in("swap"), port_in("chunk", chunks(npu)), []
    for i, (width, write) in enumerate(zip(_ROW_BITS, bits(writes), strict=True)):
        row = join(byte[:width] for byte in words(data, 8))
        shadow = instance(f"shadow_{i}", shadow_row(len(row)), clk=clk, enable=write, d=row).q
        rows.append(words(instance(f"active_{i}", weight_row(len(row)), clk=clk, enable=swap, d=shadow).q, width))
    # Choosing within each row, and sorting only the chosen bytes by filter, keeps the simulation short.
    lanes = npu.requantizers
    by_chunk = [join(part for row in rows for part in row[i : i + lanes]) for i in range(0, npu.groups, lanes)]
    chosen, parts = bits(one_of("chosen", chunk, by_chunk)), []
    for width in _ROW_BITS:
        parts.append(words(chosen[: width * lanes], width))
        chosen = chosen[width * lanes :]
    drive(port_out("scales", SCALE_BITS * lanes), join(join(own) for own in zip(*parts, strict=True)))
    return []


@module("dexgen_npu_lookup_table")
def lookup_table() -> Processes:
    """One requantizer's copy of two tables, each in a single-port memory: one is read while the other is written.

    read looks up upcoming in the table read_half. Once that is the requantizer's result, and half names that table,
    entry is its entry if lookup is high, and otherwise itself.
    """
    size, within = (TABLE_ROWS, 8 * TABLE_ROW_BYTES), index_bits(TABLE_ROW_BYTES)
    clk, writer = port_in("clk"), bundle_in("write_port", WritePort(2 * size[0], size[1]), prefix="")
    read, upcoming = port_in("read"), bits(port_in("upcoming", 8))
    lookup, result, half = port_in("lookup"), port_in("result", 8), port_in("half")
    reads = masked("reading", read, decode("read_line", port_in("read_half"), 2))
    writes = masked("writing", writer.write, decode("write_line", bits(writer.write_address)[-1], 2))
    enables, rows = wire("enables", 2), [wire(f"row_{i}", size[1]) for i in range(2)]
    for i, (enable, reading, write) in enumerate(zip(bits(enables), bits(reads), bits(writes), strict=True)):
        address = one_of(f"address_{i}", reading + write, [upcoming[within:], bits(writer.write_address)[:-1]])
        port = source_of(MemoryPort(*size), enable=enable, write=write, address=address, d=writer.d, q=rows[i])
        instance(f"memory_{i}", single_port(*size, is_macro(*size)), clk=clk, port=port)
    column = masked("column", lookup, bits(result)[:within] + half)
    drive(port_out("entry", 8), choice("looked_up", lookup, result, select("byte", column, words(join(rows), 8))))
    unused(upcoming[:within])

    @always_comb
    def enable_either() -> None:
        enables.next = reads | writes

    return [enable_either]
