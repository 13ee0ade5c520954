"""The register from which results are written to the SRAM."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.select import choice, masked, one_of
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    Processes,
    Signals,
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
    wire,
    words,
)
from dexgen.npu.links import sram_write
from dexgen.npu.output.links import chunks
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu

RAW_BYTES = ACCUMULATOR_BITS // 8


def destination(npu: Npu) -> Signals:
    """Where a write goes, and whether it is its command's last."""
    return Signals(address=npu.address_bits + 1, count=npu.word_bytes.bit_length(), command_ends=1)


@module("dexgen_npu_writer")
def writer(npu: Npu) -> Processes:
    """Collects a pixel's bytes a chunk at a time, or takes a beat of raw sums or a pixel's maxima whole.

    The write is offered from the next clock. Nothing may come in unless advance is high, which it is while the register
    is free or is being written out. finished is high as a command's last write is taken.
    """
    clk, rst, advance, finished = port_in("clk"), port_in("rst"), port_out("advance"), port_out("finished")
    lanes, write = npu.requantizers, bundle_out("write", sram_write(npu))
    has_bytes, chunk = port_in("has_bytes"), port_in("chunk", index_bits(chunks(npu)))
    pixel_ends, chunk_bytes = port_in("pixel_ends"), port_in("chunk_bytes", 8 * lanes)
    bypasses, raw, maximum = port_in("bypasses"), port_in("raw"), port_in("maximum")
    values, maxima = port_in("values", ACCUMULATOR_BITS * lanes), port_in("maxima", len(write.data))
    piped, direct = bundle_in("piped", destination(npu)), bundle_in("direct", destination(npu))

    from_values, from_maxima, completes, command_ends = map(
        wire, ("from_values", "from_maxima", "completes", "command_ends")
    )
    sources = [bits(chunk_bytes) * chunks(npu), values, maxima]
    data = one_of("data", join([has_bytes, from_values, from_maxima]), sources)
    filled = choice("whole", from_maxima, constant(2**RAW_BYTES - 1, chunks(npu)), constant(-1, chunks(npu)))
    lines = choice("lines", has_bytes, masked("bypassed", bypasses, filled), decode("chunk_line", chunk, chunks(npu)))
    parts = zip(
        bits(masked("loads", advance, lines)), words(data, 8 * lanes), words(write.data, 8 * lanes), strict=True
    )
    for i, (load, d, q) in enumerate(parts):
        instance(f"chunk_{i}", gated_register(len(d)), clk=clk, enable=load, d=d, q=q)
    place = choice("place", has_bytes, join(direct.fields.values()), join(piped.fields.values()))
    held = join([write.address, write.count, command_ends])
    instance("destination", gated_register(len(place)), clk=clk, enable=completes, d=place, q=held)
    drive(write.offset, constant(0, len(write.offset)))

    @always_comb
    def steer() -> None:
        from_values.next = not has_bytes and raw and not maximum
        from_maxima.next = not has_bytes and maximum
        advance.next = write.ready or not write.valid
        completes.next = bypasses or (has_bytes and pixel_ends and (write.ready or not write.valid))
        finished.next = write.valid and write.ready and command_ends

    @always(clk.posedge)
    def offer() -> None:
        write.valid.next = not rst and (completes or not advance)

    return [steer, offer]
