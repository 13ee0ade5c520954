"""The library's own clock gate and adder cells, in place of the modules that describe them."""

from __future__ import annotations

from collections.abc import Mapping

from dexgen.blocks.adders import FULL_ADDERS, HALF_ADDER, full_adders, half_adder
from dexgen.blocks.storage import CLOCK_GATE, clock_gate
from dexgen.flows.asic.liberty import Cell
from dexgen.flows.asic.roles import Match, Roles
from dexgen.flows.asic.verilog_text import without_comments
from dexgen.hdl import scan
from dexgen.ports import TEST_ENABLE


def with_library_cells(sources: Mapping[str, str], roles: Roles) -> dict[str, str]:
    """`sources` with those leaves swapped. A leaf that has been edited is left to be synthesised as written."""
    swapped = dict(sources)
    for file, text in sources.items():
        name = file.removesuffix(".v")
        if name == CLOCK_GATE and (gate := roles.clock_gate(scan())):
            leaf, cells = clock_gate(), [_gate(gate)]
        elif name == HALF_ADDER and roles.half_adder:
            leaf, cells = half_adder(), [_adder(roles.half_adder, "adder", "ab", "")]
        elif name.startswith(FULL_ADDERS) and roles.full_adder:
            count = int(name.removeprefix(FULL_ADDERS))
            cells = [_adder(roles.full_adder, f"adder_{i}", "abc", f"[{i}]") for i in range(count)]
            leaf = full_adders(count)
        else:
            continue
        if without_comments(text).split() == without_comments(leaf.verilog).split():
            swapped[file] = leaf.with_body("\n".join(cells))
    return swapped


def _placed(cell: Cell, name: str, wiring: Mapping[str, str]) -> str:
    # Escaped, so that whatever a library calls its cells and pins stays a name.
    pins = ", ".join(f".\\{pin} ({net})" for pin, net in wiring.items())
    return f"\\{cell.name} {name} ({pins});"


def _gate(cell: Cell) -> str:
    nets = {"clock": "clk", "enable": "enable", "test": TEST_ENABLE if scan() else "1'b0", "out": "gated"}
    if scan() and "test" not in cell.gate_pins:
        nets["enable"] = f"enable | {TEST_ENABLE}"
    return _placed(cell, "icg", {pin: nets[role] for role, pin in cell.gate_pins.items()})


def _adder(match: Match, name: str, inputs: str, index: str) -> str:
    pins = zip([*match.cell.inputs, *match.outputs], [*inputs, "sum", "carry"], strict=True)
    return _placed(match.cell, name, {pin: port + index for pin, port in pins})
