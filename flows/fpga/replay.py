"""The benches of `verify`, on the mapped netlist."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from dexgen.constraints import render
from dexgen.flows.fpga.mapping import Mapped
from dexgen.folder import Content
from dexgen.generated import Generated
from dexgen.verify.checking import Checker
from dexgen.verify.engines import EngineModel, model_of
from dexgen.verify.job import Job
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.sim.player import VerilatorPlayer
from dexgen.verify.tools import require, run_step

_HERE = Path(__file__).parent
_JOB_CLOCKS, _BENCH_CLOCKS = 2000, 2000


def netlist_logic(mapped: Mapped, top: str) -> Path:
    """The module `top` of a mapped design as plain Verilog, made from its cells' simulation models."""
    inputs: dict[str, Content] = {
        "netlist.json": mapped.step / "netlist.json",
        "multiplier_cell.v": _HERE / "multiplier_cell.v",
        "replay.ys": render(_HERE / "replay.ys", top=top, models=mapped.family.models),
    }
    return run_step("yosys-replay", [[require("yosys"), "-q", "replay.ys"]], inputs, ["logic.v"]) / "logic.v"


def replay(generated: Generated, mapped: Mapped, seed: int) -> dict[str, Any]:
    """Every job of `verify`, the long ones cut down, and then some under stalls, back-pressure and resets."""
    if missing := [cell for cell in mapped.family.unmodelled if any(cell in own for own in mapped.cells.values())]:
        return {"passed": None, "transactions": 0, "skipped": f"Yosys has no simulation model of the {missing[0]}"}
    hardware = {"logic.v": netlist_logic(mapped, generated.top)}, generated.top, generated.ports
    checker, rng = Checker(model_of(generated.design), seed), np.random.default_rng(seed)
    checker.jobs = [(suite, _cut_down(checker.model, job, rng)) for suite, job in checker.jobs]
    tallies = [checker.on_player(VerilatorPlayer(*hardware, monitors=True), "verilator")]
    if not tallies[0].mismatch:
        tallies.append(checker.on_cocotb(Cosimulation("verilator", *hardware), _BENCH_CLOCKS))
    report: dict[str, Any] = {"passed": True, "transactions": sum(tally.suites.total() for tally in tallies)}
    if wrong := tallies[-1].mismatch:
        failure = f"the mapped netlist fails the suite {wrong.suite!r} under {wrong.simulator}: {wrong.finding.what}"
        report |= {"passed": False, "failure": failure}
    return report


def _cut_down(model: EngineModel, job: Job, rng: np.random.Generator) -> Job:
    """Some of a job's windows and filters, if it would take much over `_JOB_CLOCKS`."""
    share = math.sqrt(min(1, _JOB_CLOCKS / model.run(job).clocks))
    windows, filters = (math.ceil(count * share) for count in job.shape)
    first = int(rng.integers(job.shape[1] - filters + 1))
    return model.part(job, np.sort(rng.permutation(job.shape[0])[:windows]), slice(first, first + filters))
