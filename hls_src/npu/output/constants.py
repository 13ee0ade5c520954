"""A command's scales and table. The next command's are loaded beside this one's, so none can be stale."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.memory import is_macro, two_port
from dexgen.blocks.select import choice, masked, one_of, select
from dexgen.blocks.storage import shadow_row, weight_row
from dexgen.codes import MULTIPLIER_BITS, SHIFT_BITS
from dexgen.hdl import (
    Flow,
    Processes,
    ReadPort,
    WritePort,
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
    wire,
    words,
)
from dexgen.npu.output.links import chunks, operand_request, table_row_bytes
from dexgen.npu.raster import address_sum
from dexgen.npu.shape import SCALE_ROWS, TABLE_BYTES, Npu

SCALE_BITS = MULTIPLIER_BITS + SHIFT_BITS
_ROW_BITS = (8, 8, 8, MULTIPLIER_BITS - 24, SHIFT_BITS)


def table_rows(npu: Npu) -> int:
    return TABLE_BYTES // table_row_bytes(npu)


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
    row_bits, rows = index_bits(table_rows(npu)), table_rows(npu)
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
    table_offset = constant(0, index_bits(table_row_bytes(npu))) + bits(asked)[:row_bits]
    size = max(len(scale_offset), len(table_offset))
    offset = choice("offset", asks_scale, table_offset.padded(size), scale_offset.padded(size))
    drive(request.address, address_sum("row_start", choice("base", asks_scale, table, scales), offset))
    drive(request.count, choice("length", asks_scale, constant(table_row_bytes(npu), len(filters)), filters))
    is_scale, answered_scale = wire("is_scale"), wire("answered_scale", 3)
    drive(scale_rows, masked("scale_arrives", is_scale, decode("scale_row", answered_scale, SCALE_ROWS)))
    drive(table_row.row, bits(answered)[:row_bits])

    @always_comb
    def place() -> None:
        stop.next = rows if lookup else 0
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
def lookup_table(npu: Npu) -> Processes:
    """One requantizer's copy of two tables, of which half chooses one to read while the other is written.

    read looks up upcoming. Once that is the requantizer's result, entry is its entry if lookup is high, or else itself.
    """
    size = (2 * table_rows(npu), 8 * table_row_bytes(npu))
    clk, writer = port_in("clk"), bundle_in("write_port", WritePort(*size), prefix="")
    read, half, upcoming = port_in("read"), port_in("half"), bits(port_in("upcoming", 8))
    lookup, result, within = port_in("lookup"), port_in("result", 8), index_bits(table_row_bytes(npu))
    memory, row = instance("memory", two_port(*size, is_macro(*size)), clk=clk, write_port=writer), wire("row", size[1])
    address = masked("address", read, upcoming[within:] + half)
    connect(source_of(ReadPort(*size), read=read, read_address=address, q=row), memory.read_port)
    entry = select("entry", masked("column", lookup, bits(result)[:within]), words(row, 8))
    drive(port_out("entry", 8), choice("looked_up", lookup, result, entry))
    unused(upcoming[:within])
    return []
