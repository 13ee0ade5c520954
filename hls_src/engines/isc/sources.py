"""Random sources. Each gives a number for every lane, with bit j of lane i at position j * lanes + i."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import comb

from myhdl import always_comb

from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import word_adder
from dexgen.engines.isc.shape import LFSR_BITS, LFSR_LEAP, Streams
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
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

_TAP = 2  # Bit n + 11 of the sequence is bit n + bit n + 2: the primitive polynomial x**11 + x**2 + 1.


def constant_planes(words: Sequence[int], width: int) -> Bits:
    return join(constant(word >> j & 1, 1) for j in range(width) for word in words)


def lanes_of(planes: Wiring, lanes: int, span: slice) -> Bits:
    """Some of the lanes of a bus that holds bit j of lane i at position j * lanes + i."""
    return join(plane[span] for plane in words(planes, lanes))


@module("isc_lfsrs_{role}_{lanes}")
def lfsrs(streams: Streams, role: str, lanes: int, width: int) -> Processes:
    """An 11-bit LFSR for each lane. With enable, each leaps eight places or, with restart, returns to its seed."""
    clk, enable, restart = port_in("clk"), port_in("enable"), port_in("restart")
    numbers, following = port_out("numbers", width * lanes), wire("following", LFSR_BITS * lanes)
    state = bits(instance("state", gated_register(len(following)), clk=clk, enable=enable, d=following).q)
    drive(numbers, state[: len(numbers)])

    leap = LFSR_LEAP * lanes
    seeds = alias("seeds", constant_planes(streams.seeds(role, lanes), LFSR_BITS))
    rotated = alias("rotated", state[leap:] + state[:leap])
    taps = alias("taps", constant(0, len(state) - leap) + state[_TAP * lanes :][:leap])

    @always_comb
    def shift() -> None:
        following.next = seeds if restart else rotated ^ taps

    return [shift]


@module("isc_step_counter_{width}", flatten=True)
def step_counter(width: int) -> Processes:
    """With enable, count goes up by one or, with restart, to zero."""
    clk, enable, restart, count = port_in("clk"), port_in("enable"), port_in("restart"), port_out("count", width)
    following = wire("following", width)
    instance("state", gated_register(width), clk=clk, enable=enable, d=following, q=count)

    @always_comb
    def increment() -> None:
        following.next = 0 if restart else count + 1

    return [increment]


@module("isc_sobol_{role}_{lanes}", flatten=True)
def sobol(streams: Streams, role: str, lanes: int, width: int) -> Processes:
    """One point of Sobol's sequence, with some bits flipped for each lane. enable and restart are a step counter's.

    Weights take the first dimension, which is the count reversed, and inputs the second, which is Pascal's triangle
    modulo 2 times the count. So any 2**k steps from the start cover each pair of an input and a weight evenly.
    """
    controls = {name: port_in(name) for name in ("clk", "enable", "restart")}
    numbers = port_out("numbers", width * lanes)
    count = bits(instance("steps", step_counter(streams.step_bits if role == "x" else width), **controls).count)
    top_first = list(count[:width])
    if role == "x":
        for j, k in combinations(range(len(count)), 2):
            if j < width and comb(k, j) % 2:
                top_first[j] = bits(instance(f"parity_{j}_{k}", word_adder(1), a=top_first[j], b=count[k]).total)
    point = alias("point", join(bit * lanes for bit in reversed(top_first)))
    flips = alias("flips", constant_planes(streams.seeds(role, lanes), width))

    @always_comb
    def scramble() -> None:
        numbers.next = point ^ flips

    return [scramble]


def random_numbers(streams: Streams, role: str, lanes: int, **controls: Wiring) -> Net:
    """Place the source for `role`, with `clk`, `enable` and `restart`."""
    width = streams.x_bits if role == "x" else streams.fraction_bits
    source = sobol if streams.is_sobol else lfsrs
    return instance(f"{role}_source", source(streams, role, lanes, width), **controls).numbers
