"""Multipliers of independent stochastic streams: the mean of the product is the product of the means."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Bits, Processes, Wiring, alias, bits, instance, module, port_in, port_out


@module("isc_unipolar_multipliers_{lanes}", flatten=True)
def unipolar_multipliers(lanes: int) -> Processes:
    """Bits that stand for 0 and 1."""
    a, b, product = port_in("a", lanes), port_in("b", lanes), port_out("product", lanes)

    @always_comb
    def multiply() -> None:
        product.next = a & b

    return [multiply]


@module("isc_bipolar_multipliers_{lanes}", flatten=True)
def bipolar_multipliers(lanes: int) -> Processes:
    """Bits that stand for -1 and 1."""
    a, b, product = port_in("a", lanes), port_in("b", lanes), port_out("product", lanes)

    @always_comb
    def multiply() -> None:
        product.next = ~(a ^ b)

    return [multiply]


@module("isc_integer_multiplier_{a_bits}x{b_bits}", flatten=True)
def integer_multiplier(a_bits: int, b_bits: int) -> Processes:
    """Two integer streams in two's complement. Ranges of m and m' give a range of m * m'."""
    a, b, product = bits(port_in("a", a_bits)), bits(port_in("b", b_bits)), port_out("product", a_bits + b_bits)
    wide_a, wide_b = alias("wide_a", a.sign_extended(len(product))), alias("wide_b", b.sign_extended(len(product)))

    @always_comb
    def multiply() -> None:
        product.next = wide_a * wide_b

    return [multiply]


def times_bits(name: str, words: Wiring, stream: Wiring) -> Bits:
    """Place multipliers of each lane's word by its unipolar bit. Bit j of lane i is at j * lanes + i."""
    spread = bits(stream) * (len(words) // len(stream))
    return bits(instance(name, unipolar_multipliers(len(words)), a=words, b=spread).product)


def times_signs(name: str, words: Wiring, signs: Wiring) -> Bits:
    """Place bipolar multipliers: a lane's bits are inverted where its bit of `signs` is low."""
    spread = bits(signs) * (len(words) // len(signs))
    return bits(instance(name, bipolar_multipliers(len(words)), a=words, b=spread).product)


def inverted(name: str, word: Wiring) -> Bits:
    """Place inverters, which are bipolar multipliers by -1."""
    return bits(instance(name, bipolar_multipliers(len(word)), a=word, b=0).product)
