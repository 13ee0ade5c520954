"""Counting the beats in which a pixel's results come."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import index_bits
from dexgen.hdl import Processes, alias, bits, constant, module, port_in, port_out, wire
from dexgen.npu.output.links import chunks
from dexgen.npu.shape import Npu


@module("dexgen_npu_chunk_counter", flatten=True)
def chunk_counter(npu: Npu) -> Processes:
    """chunk numbers the beats of a pixel, a step each. last marks the one that has its last filter."""
    clk, rst, step = port_in("clk"), port_in("rst"), port_in("step")
    filters, chunk = port_in("filters", npu.groups.bit_length()), port_out("chunk", index_bits(chunks(npu)))
    last, following = port_out("last"), wire("following", len(chunk) + 1)
    wide = alias("wide", bits(chunk).padded(len(following)))
    covered = alias("covered", constant(0, npu.requantizers.bit_length() - 1) + following)

    @always_comb
    def increment() -> None:
        following.next = wide + 1

    @always_comb
    def compare() -> None:
        last.next = covered >= filters

    @always(clk.posedge)
    def count() -> None:
        if rst or (step and last):
            chunk.next = 0
        elif step:
            chunk.next = chunk + 1

    return [increment, compare, count]
