"""The one read port that the second operand and the constants share."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.pipeline import stage
from dexgen.blocks.select import choice
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    join,
    module,
    port_in,
    port_out,
    wire,
)
from dexgen.npu.links import sram_read
from dexgen.npu.output.links import operand_request
from dexgen.npu.shape import READ_LATENCY, Npu


@module("dexgen_npu_operand_port")
def operand_port(npu: Npu) -> Processes:
    """A register before the read port, in which second goes ahead of constant. Says whose each answer is."""
    clk, rst, answered = port_in("clk"), port_in("rst"), port_in("answered")
    second, other = bundle_in("second", operand_request(npu)), bundle_in("constant", operand_request(npu))
    read, for_second, for_constant = (
        bundle_out("read", sram_read(npu)),
        port_out("for_second"),
        port_out("for_constant"),
    )
    loads, owners = wire("loads"), wire("owners", READ_LATENCY)
    chosen = choice("chosen", second.valid, join(other.fields.values()), join(second.fields.values()))
    span, is_second = stage("request", clk, loads, span=chosen, is_second=second.valid)
    drive(join([read.address, read.count, read.offset]), bits(span) + constant(0, len(read.offset)))
    later, owner = alias("later", bits(is_second) + bits(owners)[:-1]), alias("owner", bits(owners)[-1])

    @always_comb
    def grant() -> None:
        second.ready.next = read.ready or not read.valid
        other.ready.next = (read.ready or not read.valid) and not second.valid
        loads.next = (read.ready or not read.valid) and (second.valid or other.valid)
        for_second.next = answered and owner
        for_constant.next = answered and not owner

    @always(clk.posedge)
    def follow() -> None:
        read.valid.next = not rst and (loads or (read.valid and not read.ready))
        owners.next = later

    return [grant, follow]
