"""The result latches, which hold one pixel's sums while the requantizers take them."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import one_of, one_of_many
from dexgen.blocks.storage import weight_row, write_latch
from dexgen.hdl import (
    Processes,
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
from dexgen.npu.array.links import chunk_bits
from dexgen.npu.array.shape import has_policy
from dexgen.npu.links import sums
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu


def result_flags(npu: Npu) -> tuple[str, ...]:
    """The inputs that have a bit for each sum."""
    return ("kept", "rose") if has_policy(npu, "sign") else ("kept",)


@module("npu_results")
def results(npu: Npu) -> Processes:
    """While offered, staged has a sum for each group, from a write latch. They are taken on an edge with free high.

    They go out from the next clock, in last_chunk + 1 beats; free is high from the clock in which the last one moves.
    A sum that is not kept goes out as its bit of rose, or as zero.
    """
    clk, rst, offered, free = port_in("clk"), port_in("rst"), port_in("offered"), port_out("free")
    out, count, width = bundle_out("sums", sums(npu)), npu.requantizers, ACCUMULATOR_BITS
    take, chunk, staged = wire("take"), wire("chunk", chunk_bits(npu)), port_in("staged", width * npu.groups)
    last = registered("held", clk, take, {"last_chunk": port_in("last_chunk", len(chunk))}).last_chunk
    flags = join(port_in(name, npu.groups) for name in result_flags(npu))
    flags = instance("master", write_latch(len(flags)), clk=clk, enable=offered, d=flags).q
    flags = instance("flags", weight_row(len(flags)), clk=clk, enable=take, d=flags).q
    values = instance("values", weight_row(len(staged)), clk=clk, enable=take, d=staged).q

    lines = decode("chunks", chunk, npu.groups // count)
    chosen = words(one_of_many("value", lines, words(values, width * count)), width)
    own = join(one_of(f"flag_{i}", lines, words(each, count)) for i, each in enumerate(words(flags, npu.groups)))
    outputs = (
        one_of(f"output_{i}", own[i::count], [value, constant(1, 1)][: len(result_flags(npu))])
        for i, value in enumerate(chosen)
    )
    drive(out.values, join(outputs))

    @always_comb
    def status() -> None:
        free.next = not out.valid or (out.ready and chunk == last)

    @always_comb
    def accept() -> None:
        take.next = offered and free

    @always(clk.posedge)
    def move() -> None:
        out.valid.next = (offered or not free) and not rst
        if take:
            chunk.next = 0
        elif out.ready and not free:
            chunk.next = chunk + 1

    return [status, accept, move]
