"""A design as Verilog files, and the description that goes with them."""

from __future__ import annotations

import importlib
from dataclasses import asdict
from typing import Any

from dexgen import __version__
from dexgen.design import Design
from dexgen.hdl import Module, Target, scanning, targeting
from dexgen.npu.design import npu_of
from dexgen.readback import read_back
from dexgen.shell.manual import c_header, register_page
from dexgen.shell.shape import Shape
from dexgen.support.garbage import uncollected


def top_module(design: Design, target: Target = "asic") -> Module:
    with targeting(target), scanning(design.scan):
        if design.is_npu:
            from dexgen.npu.top import npu_top

            return npu_top(npu_of(design))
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
    if design.is_npu:
        from dexgen.npu.packaging.files import npu_companions

        return npu_companions(design, top_module(design))
    if not design.has_axi_shell:
        return {}
    return {"include/dexgen_shell.h": c_header(Shape.of(design)), "registers.md": register_page()}


def peak_rate(design: Design) -> dict[str, float]:
    """An NPU's `peak_macs_per_clock`. Other designs have none."""
    return {"peak_macs_per_clock": npu_of(design).peak_macs_per_clock} if design.is_npu else {}


def _timing(design: Design) -> dict[str, Any]:
    if design.is_npu:
        npu = npu_of(design)
        return {name: getattr(npu, name) for name in ("beat", "word_bytes", "banks", "bursts_in_flight")}
    timing: dict[str, Any] = importlib.import_module(f"dexgen.engines.{design.engine}.hardware").describe(design.core)
    return timing


@uncollected()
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
        "timing": _timing(design),
        **peak_rate(design),
        **read_back(files.values(), top.name),
        "flatten": [name for name, part in modules.items() if part.flatten],
        "memories": {name: asdict(part.memory) for name, part in modules.items() if part.memory},
    }
    return files, description
