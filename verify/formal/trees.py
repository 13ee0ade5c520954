"""That an adder tree is a sum, at any size, by its wiring.

Each adder keeps the weighted sum of the bits that it touches. So the total's bits are traded for their adders' inputs,
from the last adder back to the first, and what is left must be the columns' bits, each with its own weight.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from dexgen.generated import Generated
from dexgen.hdl import Module
from dexgen.verify.formal.harness import Property
from dexgen.verify.formal.solver import elaborate

_Bit = int | str  # As Yosys numbers them; a constant is text.


class _Adder(NamedTuple):
    """The outputs, lowest first, add up to the operands. `_DROPPED` is a carry that has no wire."""

    operands: Sequence[Sequence[_Bit]]
    outputs: Sequence[_Bit]


_DROPPED = "dropped"


def plain_sum(tree: Module) -> str:
    """The columns of `tree` as Verilog: words added one after another."""
    heights = {int(name.removeprefix("column_")): port.width for name, port in tree.ports.items() if name != "total"}
    rows = (
        ", ".join(f"column_{j}[{row}]" if row < heights.get(j, 0) else "1'b0" for j in range(max(heights), -1, -1))
        for row in range(max(heights.values()))
    )
    return " + ".join(f"{{{row}}}" for row in rows)


def is_a_sum(tree: Module) -> Property:
    """The solver is asked only if the wiring shows nothing, and then is likely to find a counterexample."""
    width = tree.ports["total"].width
    return Property(
        tree.name,
        "the total is the sum of the columns",
        tree,
        f"wire [{width - 1}:0] plain = {plain_sum(tree)};\nassign bad = total != plain;\n",
        clocks=1,
        lemmas=[_adds(leaf) for leaf in tree.hierarchy().values() if leaf is not tree],
        shortcut=lambda generated: _keeps_weights(tree, generated),
    )


def _adds(leaf: Module) -> Property:
    if "total" in leaf.ports:
        check = f"wire [{leaf.ports['total'].width - 1}:0] plain = a + b;\nassign bad = total != plain;\n"
    else:
        sums = (" + ".join(f"{p}[{i}]" for p in "abc" if p in leaf.ports) for i in range(leaf.ports["sum"].width))
        check = f"assign bad = {' || '.join(f'{{carry[{i}], sum[{i}]}} != {plain}' for i, plain in enumerate(sums))};\n"
    return Property(leaf.name, "it adds", leaf, check, clocks=1)


def _adders(pins: Mapping[str, Sequence[_Bit]]) -> Iterator[_Adder]:
    if "total" in pins:
        yield _Adder([pins["a"], pins["b"]], [*pins["total"], _DROPPED])
        return
    for i, outputs in enumerate(zip(pins["sum"], pins["carry"], strict=True)):
        yield _Adder([[pins[name][i]] for name in "abc" if name in pins], outputs)


def _netlist(tree: Module, generated: Generated) -> Any:
    text = "".join(generated.sources.get(f"{name}.v", "") for name in tree.hierarchy())
    script = f"read_verilog tree.v; hierarchy -check -top {tree.name}; proc; check -assert; write_json tree.json\n"
    found = elaborate("the RTL", script, {"tree.v": text}, ["tree.json"]) / "tree.json"
    return json.loads(found.read_text())["modules"]


def _keeps_weights(tree: Module, generated: Generated) -> bool:
    netlist, leaves = _netlist(tree, generated), tree.hierarchy()
    ports = {name: port["bits"] for name, port in netlist[tree.name]["ports"].items()}
    cells = netlist[tree.name]["cells"].values()

    def shape(pins: Mapping[str, Sequence[_Bit]]) -> dict[str, int]:
        return {name: len(bits) for name, bits in pins.items()}

    def as_built(module: Module) -> dict[str, int]:
        return {name: port.width for name, port in module.ports.items()}

    if shape(ports) != as_built(tree):
        return False
    if any(c["type"] not in leaves or shape(c["connections"]) != as_built(leaves[c["type"]]) for c in cells):
        return False
    adders = [adder for cell in cells for adder in _adders(cell["connections"])]
    drivers = {bit: index for index, adder in enumerate(adders) for bit in adder.outputs}
    feeders = {i: {drivers[b] for word in a.operands for b in word if b in drivers} for i, a in enumerate(adders)}
    try:
        order = list(TopologicalSorter(feeders).static_order())
    except CycleError:
        return False

    total = ports.pop("total")
    modulus, weights = 1 << len(total), Counter[_Bit]()

    def add(word: Sequence[_Bit], unit: int) -> None:
        for j, bit in enumerate(word):
            weights[bit] += unit << j

    add(total, 1)
    for operands, outputs in (adders[index] for index in reversed(order)):
        unit = weights[outputs[0]]
        add(outputs, -unit)
        if any(weights[bit] % modulus for bit in outputs):
            return False
        for word in operands:
            add(word, unit)
    for name, column in ports.items():
        for bit in column:
            add([bit], -1 << int(name.removeprefix("column_")))
    return not any(weight % modulus for bit, weight in weights.items() if bit != "0")
