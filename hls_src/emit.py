"""A design as Verilog files, and the description that goes with them."""

from __future__ import annotations

import importlib
from dataclasses import asdict
from typing import Any

from dexgen import __version__
from dexgen.design import Design
from dexgen.hdl import Module, Target, scanning, targeting
from dexgen.readback import read_back
from dexgen.shell.manual import c_header, register_page
from dexgen.shell.shape import Shape


def top_module(design: Design, target: Target = "asic") -> Module:
    with targeting(target), scanning(design.scan):
        top: Module = importlib.import_module(f"dexgen.engines.{design.engine}.hardware").top(design.core)
        if design.outputs > 1:
            from dexgen.shell.outputs import several_outputs

            top = several_outputs(top, design.outputs)
        if design.has_axi_shell:
            from dexgen.shell.hardware import axi_shell

            top = axi_shell(Shape.of(design), top)
    return top


def companions(design: Design) -> dict[str, str]:
    """What a shell's users need beside its Verilog, by relative path."""
    if not design.has_axi_shell:
        return {}
    return {"include/dexgen_shell.h": c_header(Shape.of(design)), "registers.md": register_page()}


def emit(design: Design, target: Target = "asic") -> tuple[dict[str, str], dict[str, Any]]:
    """The Verilog by relative path, each module after those it uses; and the content of `design.json`."""
    top = top_module(design, target)
    modules = top.hierarchy()
    files = {f"rtl/{name}.v": part.verilog for name, part in modules.items()}
    description = {
        "version": __version__,
        "design": design.as_dict(),
        "top": top.name,
        "files": list(files),
        "timing": importlib.import_module(f"dexgen.engines.{design.engine}.hardware").describe(design.core),
        **read_back(files.values(), top.name),
        "flatten": [name for name, part in modules.items() if part.flatten],
        "memories": {name: asdict(part.memory) for name, part in modules.items() if part.memory},
    }
    return files, description
