"""Rows of full and half adders. A library's own adder cells stand in for them in synthesis."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Processes, module, port_in, port_out

FULL_ADDERS = "dexgen_full_adders_"
HALF_ADDER = "dexgen_half_adder"


@module(lambda count, as_cells: f"{FULL_ADDERS if as_cells else 'dexgen_plain_adders_'}{count}", flatten=True)
def full_adders(count: int, as_cells: bool = True) -> Processes:
    """Independent full adders: a[i] + b[i] + c[i] = sum[i] + 2 * carry[i]."""
    # Unless `as_cells`, their name keeps them plain logic, which synthesis shrinks where an input is constant.
    a, b, c = port_in("a", count), port_in("b", count), port_in("c", count)
    total, carry = port_out("sum", count), port_out("carry", count)

    @always_comb
    def add() -> None:
        total.next = a ^ b ^ c
        carry.next = (a & b) | ((a ^ b) & c)

    return [add]


@module(HALF_ADDER, flatten=True)
def half_adder() -> Processes:
    """a + b = sum + 2 * carry."""
    a, b, total, carry = port_in("a"), port_in("b"), port_out("sum"), port_out("carry")

    @always_comb
    def add() -> None:
        total.next = a ^ b
        carry.next = a & b

    return [add]
