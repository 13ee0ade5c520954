"""Lanes: one bit plane of activations, or a whole one, times resident weights."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.codes import PRODUCT_BITS, SIGN_MAGNITUDE
from dexgen.hdl import Bits, Processes, Wiring, alias, bits, drive, module, port_in, port_out, wire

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


@module("array_selectors_{lanes}", flatten=True)
def selectors(lanes: int, coding: str) -> Processes:
    """Lane i emits plane[i] * w[i] plus a constant that keeps it positive: 128, or in sign-magnitude max(-w[i], 0).

    The latter is |w[i]| if plane[i] differs from the sign and 0 if not, so small weights leave the upper columns
    still. inverted holds the complement of each weight, with which a lane's bit is a single NOR gate.
    Bit j of lane i is at position j * lanes + i; the sign is bit 7.
    """
    plane, inverted = port_in("plane", lanes), bits(port_in("inverted", WEIGHT_BITS * lanes))
    low, positive = alias("low", inverted[:-lanes]), alias("positive", inverted[-lanes:])
    resting = wire("resting", lanes)
    top: Wiring = wire("top_words", lanes) if coding != SIGN_MAGNITUDE else Bits()
    silenced, low_words = alias("silenced", bits(resting) * (WEIGHT_BITS - 1)), wire("low_words", len(low))
    drive(port_out("words", len(low) + len(top)), bits(low_words) + top)

    @always_comb
    def by_sign() -> None:
        resting.next = plane ^ positive

    @always_comb
    def choose() -> None:
        low_words.next = ~(low | silenced)

    if coding == SIGN_MAGNITUDE:
        return [by_sign, choose]

    @always_comb
    def by_offset() -> None:
        resting.next = ~plane
        top.next = positive | ~plane

    return [by_offset, choose]


@module("array_multiplier", flatten=True)
def multiplier() -> Processes:
    """word = x * weight + 2**15. x is two's complement if is_signed is high."""
    x, weight, is_signed = port_in("x", WEIGHT_BITS), port_in("weight", WEIGHT_BITS), port_in("is_signed")
    negative, top_bit, product = wire("negative"), wire("top_bit"), wire("product", PRODUCT_BITS)
    a = alias("a", (bits(x) + negative).sign_extended(PRODUCT_BITS))
    b = alias("b", bits(weight).sign_extended(PRODUCT_BITS))
    drive(port_out("word", PRODUCT_BITS), bits(product)[:-1] + top_bit)
    x_top, sign = alias("x_top", bits(x)[-1]), alias("sign", bits(product)[-1])

    @always_comb
    def extend() -> None:
        negative.next = is_signed and x_top

    @always_comb
    def multiply() -> None:
        product.next = a * b

    @always_comb
    def add_offset() -> None:
        top_bit.next = not sign

    return [extend, multiply, add_offset]
