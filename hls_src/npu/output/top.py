"""The output unit's stages, from sums to writes."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.pipeline import pipeline, registered, stage
from dexgen.blocks.rounding import LEVELS
from dexgen.blocks.select import masked
from dexgen.hdl import (
    Bits,
    Processes,
    WritePort,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    instance,
    module,
    port_in,
    port_out,
    sink_of,
    source_of,
    unused,
    wire,
    words,
)
from dexgen.npu.commands import Combine
from dexgen.npu.fields import as_signals, picked
from dexgen.npu.gather.links import maxima
from dexgen.npu.links import sram_data, sram_read, sram_write, sums
from dexgen.npu.output.constants import SCALE_BITS, TABLE_ROWS, constant_loader, lookup_table, scale_store
from dexgen.npu.output.lane import LANE_STAGES, lane
from dexgen.npu.output.links import HELD, SECOND_BITS, SECOND_FIELDS, chunks, output_command
from dexgen.npu.output.operands import operand_port
from dexgen.npu.output.second import second_operand
from dexgen.npu.output.sequencer import SEQUENCED, SOURCES, sequencer
from dexgen.npu.output.writer import RAW_BYTES, writer
from dexgen.npu.raster import pixel_address
from dexgen.npu.shape import ACCUMULATOR_BITS, TABLE_ROW_BYTES, Npu

_NONE, _ADD, _MULTIPLY = map(int, Combine)


@module("dexgen_npu_write_length", flatten=True)
def _write_length(npu: Npu) -> Processes:
    """The bytes of a write: a pixel's, or if raw those of one beat."""
    width, lanes = npu.groups.bit_length(), npu.requantizers
    filters, raw, pixel_ends = port_in("filters", width), port_in("raw"), port_in("pixel_ends")
    count, odd = port_out("count", width), wire("odd", width)
    spare, whole = lanes - 1, RAW_BYTES * lanes

    @always_comb
    def remainder() -> None:
        odd.next = filters & spare

    @always_comb
    def choose() -> None:
        if not raw:
            count.next = filters
        elif pixel_ends and odd != 0:
            count.next = odd << 2
        else:
            count.next = whole

    return [remainder, choose]


@module("dexgen_npu_output_unit")
def output_unit(npu: Npu) -> Processes:
    """Takes every compute command in order, and writes its results. finished is high once for each, in order.

    While a command is offered, its scales and table are read: 5 reads, and with lookup 32 more. It is taken
    once they have come, released is high, and the last beat of the command before has entered.
    Its own beats can enter from the next edge, one a clock. A pixel's write can be taken 5 edges after its last beat
    entered, and while it waits all stages do. Raw beats and maxima are written from the clock after they are taken.
    """
    clk, rst, released = port_in("clk"), port_in("rst"), port_in("released")
    command, read = bundle_in("command", output_command(npu)), bundle_out("read", sram_read(npu))
    data, write = bundle_in("data", sram_data(npu)), bundle_out("write", sram_write(npu))
    totals, greatest = bundle_in("sums", sums(npu)), bundle_in("maxima", maxima(npu))
    progress = {name: port_in(name) for name in ("fetched", "gathered")}
    finished, idle, clocked = port_out("finished"), port_out("idle"), {"clk": clk, "rst": rst}
    takes, scaled, wanted, swaps, restart = map(wire, ("takes", "scaled", "wanted", "swaps", "restart"))
    advance, empty, drained, half, free_half = map(wire, ("advance", "empty", "drained", "half", "free_half"))
    combines, adds, multiplies, raw, loads_addend = map(wire, ("combines", "adds", "multiplies", "raw", "loads_addend"))
    current = registered("current", clk, takes, picked(command, *HELD))

    # The constants of the command that is offered, and the second operand of the current one. The constants are asked
    # for only with advance, so the last beats that use the free half of the tables have left before it is written.
    answer = masked("answer", data.valid, data.data)  # The other ports' answers would stir all the latches.
    port = instance("port", operand_port(npu), read=read, answered=data.valid, **clocked)
    ports = picked(command, "lookup", "filters", "scales") | {"table_address": command.table}
    ports |= {"restart": restart, "wanted": wanted, "allowed": advance, "arrives": port.for_constant}
    loader = instance("constants", constant_loader(npu), clk=clk, request=port.constant, **ports)
    second = instance("second", second_operand(npu), start=combines, request=port.second, **clocked)
    connect(as_signals(picked(command, "pixels", "second_row")), second.offered)
    connect(as_signals(picked(current, *SECOND_FIELDS)), second.held)
    connect(source_of(sram_data(npu), valid=port.for_second, data=answer), second.data)

    ports = {"start": takes, "pixels": command.pixels, "advance": advance, "empty": empty, "drained": drained}
    ports |= progress
    beat = instance("beat", sequencer(npu), held=as_signals(picked(current, *SEQUENCED)), **ports, **clocked)
    wants_second = wire("wants_second")
    connect(source_of(SOURCES, sums=totals.valid, maxima=greatest.valid, seconds=second.seconds.valid), beat.valid)
    connect(beat.ready, sink_of(SOURCES, sums=totals.ready, maxima=greatest.ready, seconds=wants_second))
    connect(wants_second, second.seconds.ready)
    raw_offset = constant(0, (RAW_BYTES * npu.requantizers).bit_length() - 1) + masked("raw_chunk", raw, beat.chunk)
    length = instance("length", _write_length(npu), filters=current.filters, raw=raw, pixel_ends=beat.pixel_ends)
    direct = {"address": pixel_address("output", clk, beat.moves, takes, command, current, raw_offset)}
    direct |= {"count": length.count, "command_ends": beat.command_ends}

    # Each beat carries a tag. A destination moves only with a pixel's last beat, and levels with a command's first.
    flow = instance("flow", pipeline(LANE_STAGES), clk=clk, clear=rst, advance=advance, offered=beat.enters)
    holds, loads = flow.holds, bits(flow.loads)
    tag = picked(beat, "chunk", "pixel_ends", "first") | {"lookup": current.lookup, "half": half}
    tags, piped, levels = [tag], direct, picked(current, *LEVELS.fields)
    for i, load in enumerate(loads):
        piped = vars(registered(f"piped_{i}", clk, masked(f"ends_{i}", tag["pixel_ends"], load), piped))
        if 0 < i < LANE_STAGES - 1:
            levels = vars(registered(f"levels_{i}", clk, masked(f"first_{i}", tag["first"], load), levels))
        tags.append(tag := vars(registered(f"tag_{i}", clk, load, tag)))
    unused(tag["first"])

    (chunk_lines,) = stage("chunk", clk, loads[0], chunk_lines=decode("chunk_decoder", beat.chunk, chunks(npu)))
    ports = {"writes": loader.scale_rows, "data": answer, "swap": swaps, "chunk": chunk_lines}
    scales = instance("store", scale_store(npu), clk=clk, **ports).scales
    table_port = WritePort(2 * TABLE_ROWS, 8 * TABLE_ROW_BYTES)
    table_write = {"write": loader.table_row.valid, "write_address": bits(loader.table_row.row) + free_half}
    table_write["d"] = masked("table_data", loader.table_row.valid, bits(answer)[: 8 * TABLE_ROW_BYTES])
    looks = {"read": masked("looks", tags[-2]["lookup"], loads[-1]), "read_half": tags[-2]["half"]}
    looks |= {"half": tag["half"], "lookup": tag["lookup"]}
    shared = picked(current, "mode", "second_multiplier") | {"adds": adds, "multiplies": multiplies}
    shared |= {"clk": clk, "loads": loads, "loads_addend": loads_addend}
    values, results = Bits(), Bits()
    inputs = (
        words(totals.values, ACCUMULATOR_BITS),
        words(second.seconds.values, SECOND_BITS),
        words(scales, SCALE_BITS),
    )
    for i, (total, operand, scale) in enumerate(zip(*inputs, strict=True)):
        own = instance(f"lane_{i}", lane(), sum=total, second=operand, scale=scale, levels=as_signals(levels), **shared)
        ports = looks | picked(own, "upcoming", "result") | {"write_port": source_of(table_port, **table_write)}
        values += own.value
        results += instance(f"table_{i}", lookup_table(), clk=clk, **ports).entry

    ports = {
        "has_bytes": bits(holds)[-1],
        "chunk": tag["chunk"],
        "pixel_ends": tag["pixel_ends"],
        "chunk_bytes": results,
    }
    ports |= {"bypasses": beat.bypasses, "raw": raw, "maximum": current.maximum, "values": values}
    ports |= {"maxima": greatest.data, "piped": as_signals(piped), "direct": as_signals(direct)}
    written = instance("writer", writer(npu), write=write, advance=advance, **ports, **clocked).finished
    loaded, busy, lapses, enters, first = loader.loaded, beat.busy, beat.lapses, beat.enters, beat.first

    @always_comb
    def decode_fields() -> None:
        scaled.next = command.end and not command.maximum and not command.raw
        raw.next = current.raw and not current.maximum
        adds.next = current.combine == _ADD
        multiplies.next = current.combine == _MULTIPLY
        free_half.next = not half

    @always_comb
    def report() -> None:
        empty.next = holds == 0
        drained.next = holds == 0 and not write.valid
        idle.next = holds == 0 and not write.valid and not busy

    @always_comb
    def invite() -> None:
        wanted.next = command.valid and scaled
        command.ready.next = released and not busy and advance and (loaded or not scaled)
        loads_addend.next = enters and (adds or first)
        finished.next = written or lapses

    @always_comb
    def take() -> None:
        takes.next = command.valid and command.ready
        restart.next = rst or (command.valid and command.ready)
        swaps.next = wanted and command.ready
        combines.next = wanted and command.ready and command.combine != _NONE

    @always(clk.posedge)
    def alternate() -> None:
        half.next = not rst and half != takes

    return [decode_fields, report, invite, take, alternate]
