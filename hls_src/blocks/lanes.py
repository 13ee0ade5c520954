"""Lane selectors: one bit plane of activations times resident weights."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Processes, alias, bits, drive, module, port_in, port_out, wire

WEIGHT_BITS = 8


@module("dexgen_lane_selectors_{lanes}")
def lane_selectors(lanes: int) -> Processes:
    """Lane i emits the offset word 128 + w[i] if plane[i] is high, and the neutral 128 if not.

    weights (two's complement) and words hold bit j of lane i at position j * lanes + i.
    """
    plane, weights = port_in("plane", lanes), port_in("weights", WEIGHT_BITS * lanes)
    words = port_out("words", WEIGHT_BITS * lanes)
    low, sign = alias("low", bits(weights)[:-lanes]), alias("sign", bits(weights)[-lanes:])
    chosen = alias("chosen", bits(plane) * (WEIGHT_BITS - 1))
    low_words, top_words = wire("low_words", len(low)), wire("top_words", lanes)
    drive(words, bits(low_words) + top_words)

    @always_comb
    def choose() -> None:
        low_words.next = low & chosen
        top_words.next = ~(sign & plane)

    return [choose]
