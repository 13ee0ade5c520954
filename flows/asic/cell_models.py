"""What the cells of a library do, as Verilog for simulation and for proofs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from dexgen.flows.asic.liberty import Cell, read_liberty
from dexgen.flows.asic.liberty_syntax import expression
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.platforms import kept_for_tools
from dexgen.support.folder import Content, digest
from dexgen.support.tools import nangate45, require, run_step

DEFINES = ("TETRAMAX",)
"""Nangate45's models then leave out a primitive that Icarus lacks."""
_DATA = ("data_in", "next_state")


def _clock_gate(cell: Cell) -> str:
    # Escaped, so that whatever a library calls its cells and pins stays a name.
    pins = {role: f"\\{pin} " for role, pin in cell.gate_pins.items()}
    ports = ", ".join(f"{'output' if role == 'out' else 'input'} {pin}" for role, pin in pins.items())
    wanted = " | ".join(pins[role] for role in ("enable", "test") if role in pins)
    return (
        f"module \\{cell.name} ({ports});\n"
        f"  reg held;\n  always @* if (!{pins['clock']}) held = {wanted};\n"
        f"  assign {pins['out']} = {pins['clock']} & held;\nendmodule\n"
    )


def clock_gate_models(liberty: Path) -> str:
    """The library's clock gates, for which Liberty gives a kind but no function."""
    cells = read_liberty(liberty).cells.values()
    return "".join(_clock_gate(cell) for cell in cells if cell.gate_pins)


def functions_of(liberty: Path) -> Path:
    """The library as Yosys is to read its functions, beside `clock_gate_models`.

    A clock gate with a latch of its own is left out, or it would be defined twice. Storage that holds the inverse
    of its only output is restated to hold the output: a proof starts every stored bit, here and in the RTL, at 0.
    """
    library = read_liberty(liberty)
    text = library.text
    for group in reversed(library.group.find("cell")):
        cell = library.cells[group.names[0]]
        if cell.gate_pins and cell.state:
            text = text[: group.start] + text[group.end :]
        elif _holds_the_inverse(cell):
            (store,) = group.find(cell.kind)
            restated = {key: f"!({value})" if key in _DATA else value for key, value in cell.storage.items()}
            body = "".join(f'{key} : "{value}"; ' for key, value in restated.items())
            text = f"{text[: store.start]}{cell.kind} ({', '.join(cell.state[::-1])}) {{ {body}}}{text[store.end :]}"
    return liberty if text is library.text else kept_for_tools(text)


def _holds_the_inverse(cell: Cell) -> bool:
    if cell.kind not in ("ff", "latch") or cell.storage.keys() & {"clear", "preset"}:
        return False
    return [expression(cell.pins[pin].function or "0") for pin in cell.outputs] == cell.state[1:]


def simulation_models(liberty: Path, macros: Mapping[str, Macro] = {}) -> tuple[str, str]:
    """Four-state models of the cells and of `macros`, and where the cells' come from."""
    cells, origin = _cell_models(liberty)
    return cells + "".join(macro.model() for macro in macros.values()), origin


def _cell_models(liberty: Path) -> tuple[str, str]:
    kit = nangate45()
    if digest(liberty) == digest(kit.liberty):
        # Storage answers a moment late. With no delay at all, data would race the buffers of a clock tree.
        return re.sub(r"^(\s*\\seq_\w+ )\(", r"\1#0.1 (", kit.verilog.read_text(), flags=re.M), "the library's own"
    script = "read_liberty -ignore_miss_func cells.lib; read_verilog gates.v; proc; write_verilog -noattr models.v"
    inputs: dict[str, Content] = {"cells.lib": functions_of(liberty), "gates.v": clock_gate_models(liberty)}
    step = run_step("yosys-models", [[require("yosys"), "-q", "-p", script]], inputs, ["models.v"])
    return (step / "models.v").read_text(), "from the Liberty functions"
