"""Yosys, run once for each distinct module, so that designs share the modules that they have in common."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator, Mapping
from operator import call
from pathlib import Path
from typing import Any

from dexgen.blocks.tree import ADDER_TREE
from dexgen.constraints import render
from dexgen.errors import BadInput
from dexgen.flows.asic.leaves import with_library_cells
from dexgen.flows.asic.memories import Implementation, macros_of, wrappers
from dexgen.flows.asic.roles import Roles
from dexgen.flows.asic.verilog_text import port_declarations, without_comments
from dexgen.generated import Generated
from dexgen.hdl import scanning
from dexgen.support.folder import Content
from dexgen.support.tools import parallel_map, require, run_step

Modules = dict[str, dict[str, Any]]
"""Modules as Yosys writes them in JSON, each after the modules it uses."""

_HERE = Path(__file__).parent
# ABC sees only the logic between one module's registers, ports and adder cells, and a path may cross
# several such stretches. Each is held to this share of the clock; ABC's estimate is for light loads.
_STRETCH_SHARE = 0.1
_ADDER_SHARE = 0.125  # Any less, and a wide adder grows by a third for little speed.


def _merged(generated: Generated, name: str) -> Iterator[str]:
    """`name` and the modules that synthesis merges into it."""
    yield name
    for child in generated.modules[name]:
        if child in generated.flatten:
            yield from _merged(generated, child)


def _interface(verilog: str) -> str:
    """A module's ports alone, so that a change inside it leaves its parents' steps cached."""
    return "\n".join([*port_declarations(verilog), "endmodule\n"])


def _abc_script(verilog: str, period_ns: float, for_area: bool = False) -> str:
    """ABC's dc2 shrinks logic, but turns a prefix adder back into a ripple carry of twice the delay.

    So a module that adds goes without it. A multiplier would then grow by half, and gets the dc2 that keeps depth.
    Arithmetic seldom meets its share, and is then mapped for speed alone. `for_area`, it may instead be a tenth slower.
    """
    operators = set(re.findall(r"\s([-+*])\s", without_comments(verilog)))
    if "*" in operators:
        restructure, share = "dc2 -l; &get -n; &dch -f; &put", _STRETCH_SHARE
    elif operators:
        restructure, share = "dch", _ADDER_SHARE
    else:
        restructure, share = "dc2; &get -n; &dch -f; &put", _STRETCH_SHARE
    mapper = f"map -D {round(1000 * period_ns * share)}"
    if for_area and re.search(r"\s([-+*<>]|<<|>=)\s", without_comments(verilog)):
        mapper = "&get -n; &nf -R 10 -C 32; &put"
    return render(_HERE / "map.abc", restructure=restructure, mapper=mapper)


def _map_module(
    generated: Generated,
    sources: Mapping[str, str],
    name: str,
    macros: str,
    liberty: Path,
    ties: str,
    period_ns: float,
) -> dict[str, Any]:
    merged = sorted(set(_merged(generated, name)))
    boxes = sorted({child for part in merged for child in generated.modules[part]} - set(merged))
    verilog = "".join(sources[f"{part}.v"] for part in merged)
    inputs: dict[str, Content] = {
        "cells.lib": liberty,
        "module.v": verilog,
        "boxes.v": "".join(_interface(sources[f"{box}.v"]) for box in boxes) + macros,
        "map.ys": render(_HERE / "map.ys", top=name, ties=ties),
        # An NPU's clock is set by its adder trees. Its other arithmetic has time to spare.
        "map.abc": _abc_script(verilog, period_ns, generated.design.is_npu and not name.startswith(ADDER_TREE)),
    }
    step = run_step("yosys-map", [[require("yosys"), "-q", "map.ys"]], inputs, ["mapped.json"])
    mapped: dict[str, Any] = json.loads((step / "mapped.json").read_text())["modules"][name]
    if generic := sorted({cell["type"] for cell in mapped["cells"].values() if cell["type"].startswith("$")}):
        raise BadInput(f"module {name} has a {generic[0]}, which no cell of the library can stand for")
    return mapped


def map_design(
    generated: Generated, liberty: Path, roles: Roles, period_ns: float, memories: Mapping[str, Implementation]
) -> Modules:
    """Every module that is not merged into another, and is not itself a macro."""
    with scanning(generated.design.scan):
        sources = with_library_cells(generated.sources, roles) | wrappers(memories)
    macros = {name: "".join(m.verilog() for m in macros_of({name: it}).values()) for name, it in memories.items()}
    ties = [(side, tie) for side, tie in (("lo", roles.tie_low), ("hi", roles.tie_high)) if tie]
    tie_command = "\n".join(f"hilomap -{side}cell {tie.cell.name} {tie.outputs[0]}" for side, tie in ties)
    names = [name for name in generated.modules if name not in {*generated.flatten, *macros_of(memories)}]
    tasks = [
        functools.partial(_map_module, generated, sources, name, macros.get(name, ""), liberty, tie_command, period_ns)
        for name in names
    ]
    return dict(zip(names, parallel_map(call, tasks), strict=True))
