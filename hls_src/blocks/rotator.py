"""A rotator of bytes, in ranks of four-way multiplexers, which are smaller than twice as many two-way ones."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.select import choice, inverted_pair
from dexgen.hdl import Bits, Processes, Wiring, bits, instance, module, port_in, port_out, words


def rotated(name: str, amount: Wiring, word: Wiring) -> Bits:
    """Place a rotator of a power of two of bytes: byte j of the result is byte j + `amount` of `word`."""
    level = bits(word)
    for i, digit in enumerate(words(amount, 2)):
        turns = [level[k * 8 * 4**i :] + level[: k * 8 * 4**i] for k in range(2 ** len(digit))]
        if len(digit) == 1:
            return bits(choice(f"{name}_{i}", digit, *turns))
        lines = bits(decode(f"{name}_lines_{i}", digit, len(turns)))
        a, b = (inverted_pair(f"{name}_{i}_from_{k}", lines[k : k + 2], turns[k : k + 2]) for k in (0, 2))
        level = bits(instance(f"{name}_{i}", _not_both(len(level)), a=a, b=b).y)
    return level


@module("dexgen_not_both_{width}", flatten=True)
def _not_both(width: int) -> Processes:
    a, b, y = port_in("a", width), port_in("b", width), port_out("y", width)

    @always_comb
    def merge() -> None:
        y.next = ~(a & b)

    return [merge]
