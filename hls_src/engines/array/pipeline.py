"""An array's groups as an FPGA wants them: ranks of registers inside, and for DSP blocks, whole multipliers.

They move on every clock with advance high, with none of the gating that saves an ASIC energy. Weights are not inverted.
"""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import always_comb, concat

from dexgen.blocks.lanes import WEIGHT_BITS, multiplier
from dexgen.blocks.select import one_of
from dexgen.blocks.staged import NEUTRAL_WORD, staged_sum
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.engines.array.shape import MULTIPLIERS, SIGN_MAGNITUDE, Array
from dexgen.hdl import Bits, Processes, Wiring, alias, bits, instance, join, module, port_in, port_out


@module("array_lane", flatten=True)
def _lane(coding: str) -> Processes:
    """word = x * weight, plus the constant that keeps it positive. In front of a register, the choice is its reset."""
    x, weight = port_in("x"), bits(port_in("weight", WEIGHT_BITS))
    low, sign = alias("low", weight[:-1]), alias("sign", weight[-1])
    word = port_out("word", WEIGHT_BITS - (coding == SIGN_MAGNITUDE))

    @always_comb
    def by_sign() -> None:
        word.next = low if x != sign else 0

    if coding == SIGN_MAGNITUDE:
        return [by_sign]

    @always_comb
    def by_offset() -> None:
        word.next = concat(not sign, low) if x else NEUTRAL_WORD

    return [by_offset]


@module("array_pipelined_adder_{lanes}")
def pipelined_adder(lanes: int, coding: str, width: int, ranks: int) -> Processes:
    """total is the sum of the lanes' words, after one more advance than there are ranks. The first rank is the words.

    x and weights hold bit j of lane i at position j * lanes + i. x is one plane, or for multipliers all eight.
    """
    clk, advance = port_in("clk"), port_in("advance")
    whole = coding == MULTIPLIERS
    x = bits(port_in("x", lanes * (WEIGHT_BITS if whole else 1)))
    weights = bits(port_in("weights", WEIGHT_BITS * lanes))
    lane, signedness = (multiplier(), {"is_signed": port_in("is_signed")}) if whole else (_lane(coding), {})
    words = [
        instance(f"lane_{i}", lane, x=x[i::lanes], weight=weights[i::lanes], **signedness).word for i in range(lanes)
    ]
    if ranks:
        held = gated_register(len(words[0]))
        words = [instance(f"word_{i}", held, clk=clk, enable=advance, d=word).q for i, word in enumerate(words)]
    if ranks > 1:
        total = staged_sum("tree", columns_of(words), width, clk, bits(advance) * (ranks - 1))
    else:
        total = add_columns("tree", columns_of(words), width)
    instance("sum", gated_register(width), clk=clk, enable=advance, d=total, q=port_out("total", width))
    return []


def pipelined_group(
    name: str, array: Array, route: Wiring, inputs: Sequence[Sequence[Bits]], is_signed: Wiring, **ports: Wiring
) -> Bits:
    """Place a group's adders on the one of `inputs` that `route` selects, and return their sums, lowest plane first."""
    planes = [one_of(f"{name}_x_{j}", route, [slices[j][:-1] for slices in inputs]) for j in range(array.planes)]
    if array.coding == MULTIPLIERS:
        adder = pipelined_adder(array.lanes, array.coding, array.sum_bits(1), array.pipeline)
        return bits(instance(name, adder, x=join(planes), is_signed=is_signed, **ports).total)
    adder = pipelined_adder(array.lanes, array.coding, array.plane_bits, array.pipeline)
    return join(instance(f"{name}_{j}", adder, x=plane, **ports).total for j, plane in enumerate(planes))
