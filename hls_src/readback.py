"""What Pyverilog finds in emitted Verilog: the top module's ports, and who instantiates whom."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pyverilog.vparser import ast
from pyverilog.vparser.parser import VerilogParser

from dexgen.disk import scratch_dir


@functools.cache
def _parser() -> Any:
    with scratch_dir() as tables:  # Or it writes its tables into the working folder.
        return VerilogParser(outputdir=str(tables), debug=False)


def parse(sources: Iterable[str]) -> dict[str, Any]:
    """Pyverilog's tree of each module, by name."""
    return {
        found.name: found
        for text in sources
        for found in _parser().parse(text).description.definitions
        if isinstance(found, ast.ModuleDef)
    }


def read_back(sources: Iterable[str], top: str) -> dict[str, Any]:
    """`ports` of `top` in order, and `modules`: for each, how many of which other modules it holds."""
    definitions = parse(sources)
    declared = [d for item in definitions[top].items if isinstance(item, ast.Decl) for d in item.list]
    ports = [
        {
            "name": port.name,
            "direction": "input" if isinstance(port, ast.Input) else "output",
            "width": int(port.width.msb.value) + 1 if port.width else 1,
        }
        for port in declared
        if isinstance(port, ast.Input | ast.Output)
    ]
    modules = {
        name: dict(Counter(item.module for item in found.items if isinstance(item, ast.InstanceList)))
        for name, found in definitions.items()
    }
    return {"ports": ports, "modules": modules}
