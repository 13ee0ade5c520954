"""The benches of `verify`, and a network, on the mapped netlist."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dexgen.constraints import render
from dexgen.errors import CheckFailed
from dexgen.flows.fpga.mapping import Mapped
from dexgen.flows.verification import check_verilog
from dexgen.generated import Generated
from dexgen.support.folder import Content
from dexgen.support.tools import require, run_step
from dexgen.verify.checking import Checker
from dexgen.verify.job import Job
from dexgen.verify.model import EngineModel
from dexgen.verify.npu.players import is_wide
from dexgen.verify.sim.cosim import Cosimulation

if TYPE_CHECKING:
    from dexgen.flows.fpga.network import Workload

_HERE = Path(__file__).parent
_JOB_CLOCKS, _BENCH_CLOCKS = 2000, 2000


class _BriefChecker(Checker):
    """Keeps some of the windows and filters of each job that would take much over `_JOB_CLOCKS`."""

    longest = _JOB_CLOCKS

    def __init__(self, model: EngineModel, seed: int) -> None:
        super().__init__(model, seed)
        rng = np.random.default_rng(seed)
        self.jobs = [(suite, self._cut_down(job, rng)) for suite, job in self.jobs]

    def _cut_down(self, job: Job, rng: np.random.Generator) -> Job:
        share = math.sqrt(min(1, _JOB_CLOCKS / self.model.run(job).clocks))
        windows, filters = (math.ceil(count * share) for count in job.shape)
        first = int(rng.integers(job.shape[1] - filters + 1))
        return self.model.part(job, np.sort(rng.permutation(job.shape[0])[:windows]), slice(first, first + filters))


def _logic(mapped: Mapped, top: str, as_rtl: list[str]) -> str:
    """The module `top` of a mapped design as plain Verilog, made from its cells' simulation models."""
    sources: dict[str, Content] = {f"{name}.v": mapped.step / f"rtl/{name}.v" for name in as_rtl}
    sources["multiplier_cell.v"] = _HERE / "multiplier_cell.v"
    script = render(
        _HERE / "replay.ys",
        top=top,
        as_rtl=" ".join(as_rtl),
        models=" ".join([*sources, mapped.family.models]),
    )
    inputs = {**sources, "netlist.json": mapped.step / "netlist.json", "replay.ys": script}
    return (
        run_step("yosys-replay", [[require("yosys"), "-q", "replay.ys"]], inputs, ["logic.v"]) / "logic.v"
    ).read_text()


def replay(generated: Generated, mapped: Mapped, seed: int, workload: Workload | None = None) -> dict[str, Any]:
    """The jobs of `verify`, the long ones cut down or left out; some under stalls and resets; and then `workload`.

    Yosys cannot simulate every block RAM. A memory that maps to such cells takes part as RTL, and is listed.
    """
    as_rtl = sorted(name for name, cells in mapped.cells.items() if cells.keys() & set(mapped.family.unmodelled))
    if strays := [name for name in as_rtl if name not in generated.memories]:
        cell = min(mapped.cells[strays[0]].keys() & set(mapped.family.unmodelled))
        hint = ": `--no-dsp` does without it" * bool(mapped.family.cost(cell).dsps)
        return {"passed": None, "transactions": 0, "skipped": f"Yosys has no model of the {cell} in {strays[0]}{hint}"}
    netlist = replace(generated, sources={"logic.v": _logic(mapped, generated.top, as_rtl)})
    bench = Cosimulation("verilator", netlist.sources, netlist.top, netlist.ports, wide=is_wide(netlist.design))
    report, _ = check_verilog(netlist, [(bench, _BENCH_CLOCKS)], seed, _BriefChecker)
    if workload and report["passed"]:
        try:
            workload.replay(netlist)
            report["network_samples"] = len(workload.samples)
        except CheckFailed as error:
            report |= {"passed": False, "failure": str(error)}
    return {**report, "memories_as_rtl": as_rtl}
