"""Verilog to an FPGA family's cells, with Yosys, and the resources that those take."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from dexgen.constraints import render
from dexgen.errors import CheckFailed
from dexgen.flows.fpga.devices import RESOURCE_NAMES, ZYNQ_7020, Device, Family, Resources
from dexgen.generated import count_instances
from dexgen.hdl import Module
from dexgen.support.folder import Content
from dexgen.support.tools import Command, Step, StepFailed, require, run_step
from dexgen.support.tools.step import blame_verilog

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Mapped:
    """A mapped design. `cells` counts, for each module that was kept, its cells and the kept modules inside it."""

    step: Step
    family: Family
    top: str
    cells: Mapping[str, Mapping[str, int]]

    def own(self, module: str) -> Resources:
        """One instance of `module`, without the kept modules inside it."""
        cells = self.cells[module].items()
        return sum((self.family.cost(cell) * count for cell, count in cells if cell not in self.cells), Resources())

    def instances(self, module: str | None = None) -> Counter[str]:
        """How often each kept module occurs in `module`, itself included; by default in the whole design."""
        return count_instances(self.cells, module or self.top)

    def total(self, module: str | None = None) -> Resources:
        """One instance of `module` with all that is inside it; by default the whole design."""
        return sum((self.own(name) * copies for name, copies in self.instances(module).items()), Resources())


def map_to(device: Device, sources: Mapping[str, str], top: str, kept: Collection[str], dsps: bool = True) -> Mapped:
    """Map `sources`, by file name. Nothing is optimised across the ports of a module in `kept`.

    Files that do not end in `.v` are memories' contents, for the Verilog to read.
    """
    family, dsps = device.family, dsps and device.capacity.dsps > 0
    script = render(
        _HERE / "map.ys",
        sources=" ".join(f"rtl/{file}" for file in sources if file.endswith(".v")),
        top=top,
        kept=" ".join(sorted(kept)),
        synthesis=family.synthesis if dsps else family.without_dsps,
    )
    inputs: dict[str, Content] = {f"rtl/{file}": text for file, text in sources.items()}
    inputs |= {"map.ys": script, "adders.v": _HERE / "adders.v"}
    try:
        command: Command = [require("yosys"), "-q", "map.ys"]
        with blame_verilog(r"^(rtl/\w+\.v:\d+: ERROR.*)"):
            step = run_step("yosys-fpga", [command], inputs, ["cells.json", "netlist.json", "netlist.v"])
    except StepFailed as failure:
        if "selection is not empty: t:$*latch*" in failure.step.log:
            raise CheckFailed("the Verilog holds a latch, which an FPGA design must not") from failure
        raise
    modules = json.loads((step / "cells.json").read_text())["modules"]
    cells = {name.removeprefix("\\"): module["num_cells_by_type"] for name, module in modules.items()}
    return Mapped(step, family, top, cells)


def xilinx_resources(top: Module, kept: Collection[str] = ()) -> Mapped:
    """`top`, described for an FPGA, under `synth_xilinx`. Ask the result for `.total(name)` of any module kept."""
    return map_to(ZYNQ_7020, top.sources(), top.name, kept)


def excess(device: Device, needed: Resources) -> str | None:
    """What of `needed` is more than `device` has, in words."""
    used, available = asdict(needed), asdict(device.capacity)
    overs = [
        f"{used[key]:,} {name} of {available[key]:,}, which is {used[key] - available[key]:,} over"
        for key, name in RESOURCE_NAMES.items()
        if used[key] > available[key]
    ]
    return f"the design does not fit the {device.name}: it needs {', and '.join(overs)}" if overs else None
