"""The greatest of a window's taps, for each byte of a word."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.select import choice, masked
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    Bits,
    Processes,
    Stream,
    bundle_in,
    bundle_out,
    instance,
    module,
    port_in,
    port_out,
    wire,
    words,
)
from dexgen.npu.gather.links import maxima
from dexgen.npu.shape import Npu


@module("dexgen_npu_byte_comparator")
def _comparator() -> Processes:
    """greater is high if tap is greater than best, or if fresh."""
    tap, best, fresh, is_signed = port_in("tap", 8), port_in("best", 8), port_in("fresh"), port_in("is_signed")
    greater = port_out("greater")

    @always_comb
    def compare() -> None:
        if fresh:
            greater.next = True
        elif tap[7] != best[7]:
            greater.next = tap[7] != is_signed
        else:
            greater.next = tap[7:] > best[7:]

    return [compare]


@module("dexgen_npu_running_maximum")
def running_maximum(npu: Npu) -> Processes:
    """Takes a tap on every clock. A window's result is offered from the clock after its last tap."""
    clk, rst = port_in("clk"), port_in("rst")
    taps = bundle_in("taps", Stream(data=8 * npu.word_bytes, is_signed=1, last=1))
    results, fresh, takes = bundle_out("results", maxima(npu)), wire("fresh"), wire("takes")
    offered = masked("offered", taps.valid, taps.data)
    is_signed = masked("signed_tap", taps.valid, taps.is_signed)
    greater = Bits()
    for i, (tap, best) in enumerate(zip(words(offered, 8), words(results.data, 8), strict=True)):
        wins = instance(f"compare_{i}", _comparator(), tap=tap, best=best, fresh=fresh, is_signed=is_signed).greater
        greater += choice(f"byte_{i}", wins, best, tap)
    instance("best", gated_register(len(greater)), clk=clk, enable=takes, d=greater, q=results.data)

    @always_comb
    def accept() -> None:
        taps.ready.next = results.ready or not results.valid
        takes.next = taps.valid and (results.ready or not results.valid)

    @always(clk.posedge)
    def follow() -> None:
        if takes:
            fresh.next = taps.last
        if taps.ready:
            results.valid.next = taps.valid and taps.last
        if rst:
            fresh.next = True
            results.valid.next = False

    return [accept, follow]
