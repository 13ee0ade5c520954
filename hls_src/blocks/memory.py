"""Plain inferred memories. An FPGA flow maps them to block RAM, and `synth` builds them from a platform's macros."""

from __future__ import annotations

from collections.abc import Callable

from myhdl import Signal, always, modbv

from dexgen.hdl import (
    MemoryPort,
    Net,
    Processes,
    RamPort,
    ReadPort,
    WritePort,
    alias,
    bits,
    bundle_in,
    declare_memory,
    module,
    port_in,
)
from dexgen.memories import TWO_PORT, Memory


def is_macro(depth: int, width: int) -> bool:
    """Whether a table or a queue is worth a macro. Smaller ones are left to become flip-flops."""
    return not Memory(depth, width).is_tiny


def _named(ports: str) -> Callable[..., str]:
    return lambda depth, width, macro: f"dexgen_{'memory' if macro else 'table'}_{ports}_{depth}x{width}"


def _cells(depth: int, width: int) -> list[Net]:
    return [Signal(modbv(0)[width:]) for _ in range(depth)]


@module(_named("1rw"))
def single_port(depth: int, width: int, macro: bool = True) -> Processes:
    """On a rising edge with enable high, writes d at address or reads it to q. q holds until the next read."""
    clk, port = port_in("clk"), bundle_in("port", MemoryPort(depth, width), prefix="")
    cells = _cells(depth, width)
    if macro:
        declare_memory(Memory(depth, width))

    @always(clk.posedge)
    def access() -> None:
        if port.enable:
            if port.write:
                cells[port.address].next = port.d
            else:
                port.q.next = cells[port.address]

    return [access]


@module("dexgen_ram_{depth}x{width}")
def ram(depth: int, width: int) -> Processes:
    """On a rising edge with enable high, writes the bytes of d that byte_enable chooses at address, or reads it to q.

    q holds until the next read.
    """
    clk, port = port_in("clk"), bundle_in("port", RamPort(depth, width), prefix="")
    cells = _cells(depth, width)
    declare_memory(Memory(depth, width, byte_enables=True))

    # A process for each byte is the form in which FPGA tools recognise byte enables.
    def byte_writer(byte: int) -> Callable[[], None]:
        low, high = 8 * byte, 8 * byte + 8
        chosen = alias(f"byte_enable_{byte}", bits(port.byte_enable)[byte])

        def write() -> None:
            if port.enable and port.write and chosen:
                cells[port.address].next[high:low] = port.d[high:low]

        write.__name__ = f"write_byte_{byte}"
        return write

    @always(clk.posedge)
    def read() -> None:
        if port.enable and not port.write:
            port.q.next = cells[port.address]

    return [*map(always(clk.posedge), map(byte_writer, range(width // 8))), read]


@module(_named("1r1w"))
def two_port(depth: int, width: int, macro: bool = True) -> Processes:
    """A write port and a read port, never used on one address at once. q holds until the next read."""
    clk, writer = port_in("clk"), bundle_in("write_port", WritePort(depth, width), prefix="")
    reader = bundle_in("read_port", ReadPort(depth, width), prefix="")
    cells = _cells(depth, width)
    if macro:
        declare_memory(Memory(depth, width, TWO_PORT))

    @always(clk.posedge)
    def access() -> None:
        if writer.write:
            cells[writer.write_address].next = writer.d
        if reader.read:
            reader.q.next = cells[reader.read_address]

    return [access]
