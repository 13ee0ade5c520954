"""Multiplexers: by number, or with one line for each word. With no line high those give zero, and so isolate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from myhdl import always_comb

from dexgen.hdl import (
    Bits,
    Instance,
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
    unused,
    words,
)

_WORDS_A_PART = 8


@module("dexgen_or_if_{width}", flatten=True)
def _or_if(width: int) -> Processes:
    """merged = rest, with word ORed into it if line is high."""
    line, word, rest = port_in("line"), port_in("word", width), port_in("rest", width)
    merged = port_out("merged", width)

    @always_comb
    def merge() -> None:
        if line:
            merged.next = rest | word
        else:
            merged.next = rest

    return [merge]


def one_of(name: str, lines: Wiring, inputs: Sequence[Wiring]) -> Net:
    """Place a multiplexer: the word whose line is high. Narrow words are zero-extended."""
    width = max(map(len, inputs))
    merged = constant(0, width)
    for i, (line, word) in enumerate(zip(bits(lines), inputs, strict=True)):
        merged = instance(f"{name}_{i}", _or_if(width), line=line, word=bits(word).padded(width), rest=merged).merged
    return merged


@module("dexgen_one_of_{count}x{width}")
def _one_of(count: int, width: int) -> Processes:
    """q is the word whose line is high, or zero if none is."""
    inputs = [port_in(f"word_{i}", width) for i in range(count)]
    drive(port_out("q", width), one_of("choice", port_in("lines", count), inputs))
    return []


def one_of_many(name: str, lines: Wiring, inputs: Sequence[Wiring]) -> Net:
    """As `one_of`, for wide words of one width. Up to eight are mapped at a time, in a quarter less area."""
    pairs, count, parts = -(-len(inputs) // 2), -(-len(inputs) // _WORDS_A_PART), []
    for first, end in pairwise(2 * (pairs * i // count) for i in range(count + 1)):
        own = {f"word_{i}": word for i, word in enumerate(inputs[first:end])}
        part = _one_of(len(own), len(inputs[0]))
        parts.append(instance(f"{name}_{first}", part, lines=bits(lines)[first : first + len(own)], **own).q)
    return parts[0] if len(parts) == 1 else one_of(f"{name}_part", constant(-1, len(parts)), parts)


def masked(name: str, line: Wiring, word: Wiring) -> Net:
    """`word` while `line` is high, and otherwise zero."""
    return one_of(name, line, [word])


@module("dexgen_choice_{width}", flatten=True)
def _choice(width: int) -> Processes:
    """y is b if second is high, else a."""
    second, a, b, y = port_in("second"), port_in("a", width), port_in("b", width), port_out("y", width)

    @always_comb
    def choose() -> None:
        y.next = b if second else a

    return [choose]


def choice(name: str, second: Wiring, a: Wiring, b: Wiring) -> Net:
    return instance(name, _choice(len(a)), second=second, a=a, b=b).y


def swizzle(name: str, key: Wiring, inputs: Sequence[Wiring], kept: int) -> list[Bits]:
    """The first `kept` of: output j is `inputs[j ^ key]`. There is a power of two of inputs, with a key to match."""
    level = [bits(word) for word in inputs]
    for bit in reversed(range(len(level).bit_length() - 1)):
        needed = range(-(-kept >> bit) << bit)
        swapped = join(level[j ^ 1 << bit] for j in needed)
        chosen = choice(f"{name}_{bit}", bits(key)[bit], join(level[j] for j in needed), swapped)
        level = words(chosen, len(level[0]))
    return level[:kept]


def select(name: str, number: Wiring, inputs: Sequence[Wiring]) -> Bits:
    """`inputs[number]`; past the end, any of them. Only the bits of `number` that are needed are read."""
    level, depth = [bits(word) for word in inputs], (len(inputs) - 1).bit_length()
    for bit in range(depth):
        pairs = range(0, len(level) - 1, 2)
        chosen = [bits(choice(f"{name}_{bit}_{i}", bits(number)[bit], level[i], level[i + 1])) for i in pairs]
        level = chosen + level[2 * len(pairs) :]
    unused(bits(number)[depth:])
    return level[0]


@module("dexgen_complement_if_{width}", flatten=True)
def complement_if(width: int) -> Processes:
    """result = word, with every bit inverted if flip is high."""
    flip, word, result = port_in("flip"), port_in("word", width), port_out("result", width)
    flips = alias("flips", bits(flip) * width)

    @always_comb
    def complement() -> None:
        result.next = word ^ flips

    return [complement]


@module("dexgen_priority_{count}", flatten=True)
def _priority(count: int) -> Processes:
    """ready is high up to the lowest of valid, and chosen at it."""
    valid, ready, chosen = port_in("valid", count), port_out("ready", count), port_out("chosen", count)
    ahead = [bits(valid)[:i].padded(count) for i in range(count)]
    drive(ready, join(instance(f"clear_{i}", _none(count), lines=lines).none for i, lines in enumerate(ahead)))

    @always_comb
    def choose() -> None:
        chosen.next = valid & ready

    return [choose]


@module("dexgen_none_of_{count}", flatten=True)
def _none(count: int) -> Processes:
    lines, none = port_in("lines", count), port_out("none")

    @always_comb
    def test() -> None:
        none.next = lines == 0

    return [test]


def priority(name: str, valid: Wiring) -> Instance:
    """Place an arbiter: `chosen` has the lowest line of `valid`, and `ready` all lines that have none below them."""
    return instance(name, _priority(len(valid)), valid=valid)


def inverted_pair(name: str, lines: Wiring, pair: Sequence[Wiring]) -> Net:
    """The complement of `one_of` for two words, at one gate a bit.

    It is a module of its own, because synthesis makes half as much again of it when it can see the next gate too.
    """
    return instance(name, _inverted_pair(len(pair[0])), lines=lines, a=pair[0], b=pair[1]).y


@module("dexgen_inverted_pair_{width}")
def _inverted_pair(width: int) -> Processes:
    a, b, y = port_in("a", width), port_in("b", width), port_out("y", width)
    first, second = (alias(f"line_{i}", line * width) for i, line in enumerate(bits(port_in("lines", 2))))

    @always_comb
    def choose() -> None:
        y.next = ~((a & first) | (b & second))

    return [choose]
