"""Many adder trees of one shape, bit-sliced: each signal holds the same bit of every tree.

The gates are those of separate trees, but a simulator evaluates one adder of them all in a machine word.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from myhdl import always_comb

from dexgen.blocks.adders import full_adders
from dexgen.blocks.tree import add_columns, reduce_columns
from dexgen.hdl import Bits, Net, Processes, Wiring, bits, instance, join, module, port_in, port_out, target


def transposed(wiring: Wiring, width: int) -> Bits:
    """Words of `width` bits as that many slices: bit 0 of every word, then bit 1, and so on."""
    return join(bits(wiring)[j::width] for j in range(width))


@module("dexgen_sliced_adder_{operands}x{trees}")
def _sliced_adder(operands: int, trees: int) -> Processes:
    """One full or half adder of each tree."""
    ports = {name: port_in(name, trees) for name in "abc"[:operands]}
    a, b, total, carry = ports["a"], ports["b"], port_out("sum", trees), port_out("carry", trees)
    if operands == 3:
        instance("adders", full_adders(trees), **ports, sum=total, carry=carry)
        return []

    @always_comb
    def add() -> None:
        total.next = a ^ b
        carry.next = a & b

    return [add]


def _sliced_row(name: str, operands: Sequence[Sequence[Bits]]) -> tuple[Iterable[Bits], Iterable[Bits]]:
    adder = _sliced_adder(len(operands), len(operands[0][0]))
    row = [
        instance(f"{name}_{i}", adder, **dict(zip("abc", own, strict=False)))
        for i, own in enumerate(zip(*operands, strict=True))
    ]
    return [bits(each.sum) for each in row], [bits(each.carry) for each in row]


def add_sliced_columns(name: str, columns: Sequence[Sequence[Bits]], width: int) -> list[Net]:
    """Place the trees, and return the sum of each. Column j is a list of slices that weigh 2**j."""
    trees, left = len(columns[0][0]), [*columns, *[()] * (width - len(columns))]
    if target() != "fpga":  # Whose trees are carry chains.
        left = [*reduce_columns(left, lambda row, operands: _sliced_row(f"{name}_{row}", operands))]
    return [
        add_columns(f"{name}_{i}", [join(each[i] for each in column) for column in left], width) for i in range(trees)
    ]
