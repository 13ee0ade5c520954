"""The files that go with an NPU's Verilog."""

from __future__ import annotations

from dexgen.design import Design
from dexgen.hdl import Module, scanning
from dexgen.npu.design import npu_of
from dexgen.npu.packaging.amba import amba_wrapper
from dexgen.npu.packaging.fusesoc import core_file
from dexgen.npu.packaging.header import c_header
from dexgen.npu.packaging.manual import register_page


def npu_companions(design: Design, top: Module) -> dict[str, str]:
    """The text of each by its relative path, for the `design` whose top module is `top`."""
    with scanning(design.scan):
        wrapper = amba_wrapper(top)
    npu, path = npu_of(design), f"wrapper/{wrapper.name}.v"
    return {
        "include/dexgen_npu.h": c_header(npu),
        "registers.md": register_page(npu),
        path: wrapper.verilog,
        "npu.core": core_file(design, wrapper.name, [*(f"rtl/{name}.v" for name in top.hierarchy()), path]),
    }
