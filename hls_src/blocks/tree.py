"""The adder tree that every engine shares: it sums columns of bits, column j weighing 2**j."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from myhdl import always_comb

from dexgen.blocks.adders import full_adders, half_adder
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    Wiring,
    bits,
    constant,
    instance,
    join,
    module,
    port_in,
    port_out,
    target,
    unused,
)

ADDER_TREE = "dexgen_adder_tree_"

# Delays in units of a full adder's sum output, which is how static CMOS adder cells compare.
_CARRY_DELAY = 0.7
_HALF_ADDER_DELAY = 0.5
_SAME_TIME = 0.35  # Bits this close share a row of adders, which keeps the Verilog short and fast to simulate.

AdderRow = Callable[[str, Sequence[Sequence[Bits]]], tuple[Iterable[Bits], Iterable[Bits]]]
"""Places a named row of adders on two or three operands, of a bit for each adder. Returns their sums and carries."""


class _Timed(NamedTuple):
    arrival: float
    bit: Bits


def columns_of(words: Iterable[Wiring]) -> list[Bits]:
    """Words of any widths as columns of bits. Shift a word with `constant(0, n) + word`: zeros are dropped."""
    zero = constant(0, 1)
    return [join(bit for bit in column if bit != zero) for column in zip_longest(*map(bits, words), fillvalue=zero)]


def stack(*heaps: Sequence[Wiring]) -> list[Bits]:
    """Several lists of columns as one."""
    return [join(column) for column in zip_longest(*heaps, fillvalue=Bits())]


def add_columns(name: str, columns: Sequence[Wiring], width: int) -> Net:
    """Place a tree named `name`, and return its sum modulo 2**`width`."""
    inputs = {f"column_{j}": column for j, column in enumerate(columns) if len(column)}
    return instance(name, adder_tree(tuple(len(column) for column in columns), width), **inputs).total


def tree_name(heights: tuple[int, ...], width: int) -> str:
    tag = hashlib.sha256(repr(heights).encode()).hexdigest()[:6]
    return f"{ADDER_TREE}{max(heights)}x{len(heights)}_to_{width}_{tag}"


@module(tree_name)
def adder_tree(heights: tuple[int, ...], width: int) -> Processes:
    """total = the sum over j of 2**j times the number of ones in column_j, wrapping at its width."""
    columns = [bits(port_in(f"column_{j}", height)) if height else Bits() for j, height in enumerate(heights)]
    total = port_out("total", width)
    unused(*columns[width:])
    columns = (columns + [Bits()] * width)[:width]
    rows = _pair_up(columns) if target() == "fpga" else compress(columns)
    instance("last", word_adder(width), a=rows[0], b=rows[1], total=total)
    return []


@module("dexgen_adder_{width}", flatten=True)
def word_adder(width: int) -> Processes:
    """total = a + b, wrapping."""
    a, b, total = port_in("a", width), port_in("b", width), port_out("total", width)

    @always_comb
    def add() -> None:
        total.next = a + b

    return [add]


def add_up(name: str, terms: Sequence[Wiring], width: int) -> Bits:
    """The sum of a few unsigned `terms`, in `width` bits."""
    total = bits(terms[0]).padded(width)
    for i, term in enumerate(terms[1:]):
        total = bits(instance(f"{name}_{i}", word_adder(width), a=total, b=bits(term).padded(width)).total)
    return total


def compress(columns: Sequence[Bits]) -> tuple[Bits, Bits]:
    """Place full adders that leave two words with the columns' sum."""
    pairs = [join(pair).padded(2) for pair in reduce_columns(columns, _adder_row)]
    return join(pair[0] for pair in pairs), join(pair[1] for pair in pairs)


def _adder_row(name: str, operands: Sequence[Sequence[Bits]]) -> tuple[Iterable[Bits], Iterable[Bits]]:
    row = half_adder() if len(operands) == 2 else full_adders(len(operands[0]))
    adders = instance(name, row, **{port: join(operand) for port, operand in zip("abc", operands, strict=False)})
    return bits(adders.sum), bits(adders.carry)


def reduce_columns(columns: Sequence[Iterable[Bits]], place_row: AdderRow) -> list[list[Bits]]:
    """The two bits or fewer that are left of each column by adders on the earliest bits (Oklobdzija's method)."""
    pairs, carries = [], list[_Timed]()
    for j, column in enumerate(columns):
        waiting = sorted([_Timed(0, bit) for bit in column] + carries, key=lambda timed: timed.arrival)
        carries, row = [], 0
        while len(waiting) > 2:
            if len(waiting) % 2:  # One half adder, on the earliest bits, lets full adders end on exactly two.
                count, taken, delays = 1, waiting[:2], (_HALF_ADDER_DELAY, _HALF_ADDER_DELAY)
            else:
                ready = sum(timed.arrival <= waiting[2].arrival + _SAME_TIME for timed in waiting)
                count = min(ready // 3, len(waiting) // 2 - 1)
                taken, delays = waiting[: 3 * count], (1, _CARRY_DELAY)
            operands = [[timed.bit for timed in taken[i : i + count]] for i in range(0, len(taken), count)]
            low, high = place_row(f"column_{j}_row_{row}", operands)
            start, row = taken[-1].arrival, row + 1
            sums = [_Timed(start + delays[0], bit) for bit in low]
            carries += [_Timed(start + delays[1], bit) for bit in high]
            waiting = sorted(waiting[len(taken) :] + sums, key=lambda timed: timed.arrival)
        pairs.append([timed.bit for timed in waiting])
    unused(*(timed.bit for timed in carries))
    return pairs


def _pair_up(columns: Sequence[Bits]) -> tuple[Bits, Bits]:
    """Place a binary tree of word adders, for carry chains, that leaves two words with the columns' sum."""
    width = len(columns)
    words = []
    for row in range(max(2, *map(len, columns))):
        present = [row < len(column) for column in columns]
        word = join(column[row] if has else constant(0, 1) for column, has in zip(columns, present, strict=True))
        words.append((sum(has << j for j, has in enumerate(present)), word))
    count = 0
    while len(words) > 2:
        (most_a, a), (most_b, b), *words = words
        size = min(width, (most_a + most_b).bit_length())
        total = instance(f"pair_{count}", word_adder(size), a=a[:size], b=b[:size]).total
        words.append((most_a + most_b, bits(total).padded(width)))
        count += 1
    return words[0][1], words[1][1]
