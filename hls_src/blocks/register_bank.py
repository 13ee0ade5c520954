"""A bank of 32-bit registers on AXI4-Lite. Both shells build their register maps from these parts."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from myhdl import always, always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.select import select
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    AxiLite,
    Bits,
    Bundle,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
    bundle_in,
    drive,
    instance,
    join,
    localparam,
    localparams,
    module,
    port_in,
    port_out,
    unused,
    wire,
    words,
)
from dexgen.hdl.axi import RESPONSE_BITS, Response

WORD_BITS = 32
_INDEX_BITS = 5
_WORDS = 2**_INDEX_BITS


def register_port(
    clk: Net,
    rst: Net,
    bus: Bundle,
    busy: Wiring,
    contents: Mapping[int, Wiring],
    always_open: Collection[int],
    idle_open: Collection[int],
) -> tuple[dict[int, Bits], Bits]:
    """Place the port of a map whose registers read as `contents`, by address. Some can be written, always or when idle.

    Returns a line for each of those that is high as it takes the bus's data, and the bits that the strobes choose.
    """
    masks = (sum(1 << address // 4 for address in group) for group in (contents, always_open, idle_open))
    read = join(bits(contents.get(4 * i, Bits())).padded(WORD_BITS) for i in range(_WORDS))
    port = _port(len(bus.awaddr), *masks)
    writes = bits(instance("port", port, clk=clk, rst=rst, s_axil=bus, busy=busy, contents=read).writes)
    lines = {address: writes[address // 4] for address in (*always_open, *idle_open)}
    unused(*(line for i, line in enumerate(writes) if 4 * i not in lines))
    return lines, join(strobe * 8 for strobe in bits(bus.wstrb))


@module("dexgen_register_bytes_{width}", flatten=True)
def stored(width: int) -> Processes:
    """On write, q takes the bits of d that are in mask. rst zeroes it."""
    clk, rst, write = port_in("clk"), port_in("rst"), port_in("write")
    mask, d, q = port_in("mask", width), port_in("d", width), port_out("q", width)
    enable, following = wire("enable"), wire("following", width)
    instance("held", gated_register(width), clk=clk, enable=enable, d=following, q=q)

    @always_comb
    def merge() -> None:
        enable.next = write or rst
        following.next = 0 if rst else (d & mask) | (q & ~mask)

    return [merge]


@module("dexgen_register_pulses_{width}", flatten=True)
def pulses(width: int) -> Processes:
    """For the one clock after a write, q has the bits of d that are in mask."""
    clk, rst, write = port_in("clk"), port_in("rst"), port_in("write")
    mask, d, q = port_in("mask", width), port_in("d", width), port_out("q", width)

    @always(clk.posedge)
    def pulse() -> None:
        q.next = d & mask if write and not rst else 0

    return [pulse]


@module("dexgen_register_port", flatten=True)
def _port(address_bits: int, mapped_words: int, always_words: int, idle_words: int) -> Processes:
    """Answers every access within three clocks. writes has a line for each word, high as it is to take wdata.

    SLVERR answers an access to an address outside the map, a write to a register that is only read, and one to a
    register that is closed while busy; such a write changes nothing.
    """
    clk, rst, busy = port_in("clk"), port_in("rst"), port_in("busy")
    bus = bundle_in("s_axil", AxiLite(address_bits, WORD_BITS))
    responses = localparams("RESPONSE", Response.__members__, RESPONSE_BITS)
    contents, writes = port_in("contents", WORD_BITS * _WORDS), port_out("writes", _WORDS)
    written, read = (
        decode(f"{side}_index", bits(at)[2:], _WORDS) for side, at in (("write", bus.awaddr), ("read", bus.araddr))
    )
    mapped, always_open = localparam("MAPPED", mapped_words, _WORDS), localparam("ALWAYS_OPEN", always_words, _WORDS)
    idle_open, allowed = localparam("IDLE_OPEN", always_words | idle_words, _WORDS), wire("allowed", _WORDS)
    found = alias("found", select("read_word", bits(bus.araddr)[2 : 2 + _INDEX_BITS], words(contents, WORD_BITS)))
    unused(bits(bus.awaddr)[:2], bits(bus.araddr)[:2], bus.wdata, bus.wstrb)
    drive(bus.wready, bus.awready)

    @always_comb
    def permit() -> None:
        allowed.next = written & always_open if busy else written & idle_open
        bus.arready.next = not bus.rvalid

    @always_comb
    def strobe() -> None:
        writes.next = allowed if bus.awready else 0

    @always(clk.posedge)
    def answer_write() -> None:
        bus.awready.next = bus.awvalid and bus.wvalid and not bus.awready and not bus.bvalid
        bus.bvalid.next = bus.awready or (bus.bvalid and not bus.bready)
        if bus.awready:
            bus.bresp.next = responses.SLVERR if writes == 0 else responses.OKAY
        if rst:
            bus.awready.next = False
            bus.bvalid.next = False
            bus.bresp.next = responses.OKAY

    @always(clk.posedge)
    def answer_read() -> None:
        bus.rvalid.next = (bus.arvalid and bus.arready) or (bus.rvalid and not bus.rready)
        if bus.arvalid and bus.arready:
            bus.rdata.next = 0 if (read & mapped) == 0 else found
            bus.rresp.next = responses.SLVERR if (read & mapped) == 0 else responses.OKAY
        if rst:
            bus.rvalid.next = False
            bus.rdata.next = 0
            bus.rresp.next = responses.OKAY

    return [permit, strobe, answer_write, answer_read]
