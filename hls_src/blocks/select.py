"""Multiplexers with one line for each word. With no line high they give zero, and so isolate what follows."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import always_comb

from dexgen.hdl import Net, Processes, Wiring, bits, constant, instance, module, port_in, port_out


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


def one_of(name: str, lines: Wiring, words: Sequence[Wiring]) -> Net:
    """Place a multiplexer: the word whose line is high. Narrow words are zero-extended."""
    width = max(map(len, words))
    merged = constant(0, width)
    for i, (line, word) in enumerate(zip(bits(lines), words, strict=True)):
        merged = instance(f"{name}_{i}", _or_if(width), line=line, word=bits(word).padded(width), rest=merged).merged
    return merged


def masked(name: str, line: Wiring, word: Wiring) -> Net:
    """`word` while `line` is high, and otherwise zero."""
    return one_of(name, line, [word])
