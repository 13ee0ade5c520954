"""The second operand of an addition or a multiplication, from the SRAM."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.credit_queue import credit_queue
from dexgen.blocks.decode import decode
from dexgen.blocks.select import choice, masked, one_of
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    Processes,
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
    wire,
    words,
)
from dexgen.npu.commands import SIZE_BITS
from dexgen.npu.fields import signals_of
from dexgen.npu.links import sram_data
from dexgen.npu.output.chunks import chunk_counter
from dexgen.npu.output.links import SECOND_BITS, SECOND_FIELDS, chunks, operand_request, seconds
from dexgen.npu.raster import pixel_address
from dexgen.npu.shape import Npu

PIXELS_AHEAD = 2


@module("dexgen_npu_centre")
def _centre() -> Processes:
    """value = the byte, as int8 or uint8, less zero_point."""
    byte, is_signed, zero_point = port_in("second_byte", 8), port_in("is_signed"), port_in("zero_point", 9)
    value, sign = port_out("value", SECOND_BITS), masked("sign", is_signed, bits(byte)[-1])
    level = alias("level", (bits(byte) + sign).sign_extended(SECOND_BITS))
    centre = alias("centre", bits(zero_point).sign_extended(SECOND_BITS))

    @always_comb
    def subtract() -> None:
        value.next = level - centre

    return [subtract]


@module("dexgen_npu_second_operand")
def second_operand(npu: Npu) -> Processes:
    """Reads each pixel's second operand in one access, up to two pixels ahead, and offers it a beat at a time.

    start reads `offered`; `held` must then hold still until the last beat is taken. A read is asked for from the clock
    after start. A beat is offered from the second clock after its data, and the move of a pixel's last beat to the
    output frees the credit for another read.
    """
    clk, rst, start = port_in("clk"), port_in("rst"), port_in("start")
    offered = bundle_in("offered", signals_of(npu, "pixels", "second_row"))
    held = bundle_in("held", signals_of(npu, *SECOND_FIELDS))
    request, data = bundle_out("request", operand_request(npu)), bundle_in("data", sram_data(npu))
    out, reading, asks, moves, loads = (
        bundle_out("seconds", seconds(npu)),
        *map(wire, ("reading", "asks", "moves", "loads")),
    )

    left, new_left, pops = wire("left", SIZE_BITS), wire("new_left", SIZE_BITS), wire("pops")
    instance("pixels", gated_register(SIZE_BITS), clk=clk, enable=moves, d=new_left, q=left)
    drive(request.address, pixel_address("second", clk, moves, start, offered, held))
    drive(request.count, choice("length", held.second_is_shared, held.filters, constant(1, len(held.filters))))

    queue = instance("queue", credit_queue(PIXELS_AHEAD, len(data.data)), clk=clk, clear=rst, reserve=asks, push=data)
    connect(pops, queue.pop.ready)
    has_credit, has_pixel, pixel = queue.has_credit, queue.pop.valid, queue.pop.data
    counter = instance("chunks", chunk_counter(npu), clk=clk, rst=rst, step=loads, filters=held.filters)
    last, lanes = counter.last, npu.requantizers
    own = one_of("chunk", decode("chunk_lines", counter.chunk, chunks(npu)), words(pixel, 8 * lanes))
    chosen = choice("shared", held.second_is_shared, own, bits(pixel)[:8] * lanes)
    ports = {"is_signed": held.second_is_signed, "zero_point": held.second_zero_point}
    values = join(
        instance(f"centre_{i}", _centre(), second_byte=byte, **ports).value for i, byte in enumerate(words(chosen, 8))
    )
    instance("beat", gated_register(len(values)), clk=clk, enable=loads, d=values, q=out.values)

    @always_comb
    def offer() -> None:
        request.valid.next = reading and has_credit
        asks.next = reading and has_credit and request.ready
        loads.next = has_pixel and (out.ready or not out.valid)
        if start:
            new_left.next = offered.pixels
        else:
            new_left.next = left - 1

    @always_comb
    def move() -> None:
        moves.next = start or asks
        pops.next = loads and last

    @always(clk.posedge)
    def follow() -> None:
        if start:
            reading.next = True
        elif asks and left == 1:
            reading.next = False
        out.valid.next = loads or (out.valid and not out.ready)
        if rst:
            reading.next = False
            out.valid.next = False

    return [offer, move, follow]
