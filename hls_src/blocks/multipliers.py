"""Multipliers: a plain one, and one of radix 4 that leaves its product as two words to be added."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.adders import full_adders
from dexgen.blocks.select import inverted_pair
from dexgen.blocks.tree import word_adder
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
    bits,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    target,
    unused,
    wire,
)

_ZERO, _ONE = constant(0, 1), constant(1, 1)
_DIGITS = ("minus", "one", "not_two")


@module("dexgen_multiplier_{width}x{by}", flatten=True)
def multiplier(width: int, by: int) -> Processes:
    """product = value * factor, where value and product are signed and factor is not."""
    value, factor, product = port_in("value", width), port_in("factor", by), port_out("product", width + by)
    positive = alias("positive", bits(factor).padded(by + 1))

    @always_comb
    def multiply() -> None:
        product.next = value.signed() * positive.signed()

    return [multiply]


@module("dexgen_multiply_add_{width}x{by}_{addend_bits}_to_{total}")
def multiply_add(width: int, by: int, addend_bits: int, total: int) -> Processes:
    """a + b = value * factor + addend, modulo their width. All are signed, and an addend may be left out.

    On an ASIC, value is cut into digits from -1 to 2, each of which chooses a row. A small value of either sign has
    zeros for its upper digits, whose rows then do not switch. On an FPGA, a is the whole product, from DSP blocks.
    """
    value, factor = port_in("value", width), port_in("factor", by)
    addend = bits(port_in("addend", addend_bits)) if addend_bits else None
    a, b = port_out("a", total), port_out("b", total)

    if target() == "fpga":
        product = wire("product", total)
        instance("sum", word_adder(total), a=product, b=addend.sign_extended(total) if addend else 0, total=a)
        drive(b, constant(0, total))

        @always_comb
        def multiply() -> None:
            product.next = value.signed() * factor.signed()

        return [multiply]

    digits, row_bits = -(-width // 2), by + 1
    coded = instance("recoder", _recoder(digits), value=bits(value).sign_extended(2 * digits))
    inverted, negative = wire("inverted", row_bits), bits(coded.negative)
    once, twice = alias("once", bits(factor).sign_extended(row_bits)), _ONE + bits(inverted)[:-1]
    terms = []
    for i, (minus, one, not_two) in enumerate(zip(*(bits(coded[name]) for name in _DIGITS), strict=True)):
        ones = inverted_pair(f"ones_{i}", minus + one, [inverted, once])
        terms.append(
            instance(f"twos_{i}", _row_with_twos(row_bits), not_row=ones, not_twice=twice, not_two=not_two).row
        )
    terms.append(instance("top_row", _top_row(row_bits), digit=coded.top, once=once).row)
    places = [2 * i for i in range(digits)]
    if addend:
        terms.insert(0, addend.sign_extended(max(row_bits, addend_bits)))
        places.insert(0, 0)

    # A signed row is its bits with the sign inverted, less a constant. A negated one still lacks a 1 at its foot.
    signs, not_signs = alias("signs", join(bits(term)[-1] for term in terms)), wire("not_signs", len(terms))
    rows = [
        [*_ZERO * place, *bits(term)[:-1], sign, *_ZERO * total]
        for place, term, sign in zip(places, terms, bits(not_signs), strict=True)
    ]
    offset = -sum(1 << place + len(term) - 1 for place, term in zip(places, terms, strict=True))
    first = len(terms) - digits
    rows.append([*_ZERO * total])
    for i, one in enumerate(negative):
        rows[first + i + 1][2 * i] = one
    for place in range(total):
        if offset >> place & 1:
            ended = [row for row, at, term in zip(rows, places, terms, strict=False) if at + len(term) <= place]
            (ended or rows)[-1][place] = _ONE
    unused(*(bit for row in rows for bit in row[total:] if bit.nets))
    for port, word in zip((a, b), _reduce([join(row[:total]) for row in rows]), strict=True):
        drive(port, word)

    @always_comb
    def invert() -> None:
        inverted.next = ~once
        not_signs.next = ~signs

    return [invert]


@module("dexgen_recoder_{digits}", flatten=True)
def _recoder(digits: int) -> Processes:
    """value in radix 4. The top digit is from -2 to 2. The others are from -1 to 2, as lines."""
    value, lower = port_in("value", 2 * digits), digits - 1
    minus, one, not_two = (port_out(name, lower) for name in _DIGITS)
    top, negative = port_out("top", 3), port_out("negative", digits)
    # Adding 1 to each lower digit makes it a plain pair of bits.
    ones, wide = constant(4**lower // 3, 2 * digits + 1), bits(value).sign_extended(2 * digits + 1)
    raised = bits(instance("add_ones", word_adder(len(wide)), a=wide, b=ones).total)
    low, high = alias("low", raised[:-3:2]), alias("high", raised[1:-3:2])
    drive(top, raised[-3:])
    drive(negative, bits(minus) + raised[-1])

    @always_comb
    def decode() -> None:
        minus.next = ~(high | low)
        one.next = high & ~low
        not_two.next = ~(high & low)

    return [decode]


@module("dexgen_row_with_twos_{width}")
def _row_with_twos(width: int) -> Processes:
    """A row for the digits -1 to 1, or twice the factor for 2. The inputs are all complements."""
    not_row, not_twice, row = port_in("not_row", width), port_in("not_twice", width), port_out("row", width)
    not_two = alias("not_two_lines", bits(port_in("not_two")) * width)

    @always_comb
    def choose() -> None:
        row.next = ~(not_row & (not_two | not_twice))

    return [choose]


@module("dexgen_top_product_row_{width}", flatten=True)
def _top_row(width: int) -> Processes:
    """once times a digit from -2 to 2, less 1 if the digit is negative."""
    digit, once, row = port_in("digit", 3), port_in("once", width), port_out("row", width)
    twice, signs = alias("twice", _ZERO + bits(once)[:-1]), alias("signs", bits(digit)[2] * width)

    @always_comb
    def choose() -> None:
        if digit[0]:
            row.next = once ^ signs
        elif digit[1]:
            row.next = twice ^ signs
        else:
            row.next = 0

    return [choose]


def _reduce(rows: list[Bits]) -> list[Bits]:
    """Place a Wallace tree of whole rows, which simulates many times faster than one of columns."""
    level = 0
    while len(rows) > 2:
        whole = range(0, len(rows) - 2, 3)
        pairs = [_three_to_two(f"level_{level}_{i // 3}", rows[i : i + 3]) for i in whole]
        rows, level = [row for pair in pairs for row in pair] + rows[3 * len(whole) :], level + 1
    return rows


def _three_to_two(name: str, rows: list[Bits]) -> tuple[Bits, Bits]:
    """Columns below the first with three bits pass as they are, and so do those above the last with two."""
    width = len(rows[0])
    columns = [[bit for bit in column if bit != _ZERO] for column in zip(*rows, strict=True)]
    start = next((j for j, column in enumerate(columns) if len(column) == 3), width)
    stop = max([start, *(j + 1 for j, column in enumerate(columns) if len(column) > 1)])
    full = max([start, *(j + 1 for j, column in enumerate(columns) if sum(bool(bit.nets) for bit in column) == 3)])
    total, carry = (join([*column, _ZERO, _ZERO][i] for column in columns[:start]) for i in range(2))
    carry += _ZERO
    for part, span in (("full", slice(start, full)), ("edge", slice(full, stop))):
        if size := span.stop - span.start:
            adders = full_adders(size, as_cells=part == "full")
            placed = instance(f"{name}_{part}", adders, a=rows[0][span], b=rows[1][span], c=rows[2][span])
            total, carry = total + placed.sum, carry + placed.carry
    unused(*(bit for bit in carry[width:] if bit.nets))
    return total + join([*column, _ZERO][0] for column in columns[stop:]), carry[:width].padded(width)
