"""`verify`: the Verilog now in a folder against the reference."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dexgen.errors import CheckFailed
from dexgen.flows.cache import Findings, cached_check
from dexgen.generated import Generated, open_generated
from dexgen.npu.design import npu_of
from dexgen.options import read_seed
from dexgen.provenance import MadeFrom
from dexgen.support.files import StrPath
from dexgen.support.folder import Content
from dexgen.support.tools import require
from dexgen.verify.checking import Checker
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job
from dexgen.verify.npu.players import VerilatedNpu, is_wide
from dexgen.verify.program import Player
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.sim.player import VerilatorPlayer
from dexgen.verify.tally import failed_report

SECTION = "verify"
MISMATCH_FILES = ("mismatch.npz", "mismatch.vcd")
_VERILATOR_CLOCKS = 8000
_ICARUS_CLOCKS = (600, 2000)  # Of the largest designs and of the smallest: Icarus slows with every lane.
_NPU_TIMES = 3  # An NPU's shortest program takes hundreds of clocks.


def verify(folder: StrPath, seed: int = 0) -> dict[str, Any]:
    """Check the Verilog now in `folder`, and write `folder/verify`. A mismatch is in the report, not raised."""
    generated, seed = open_generated(folder), read_seed(seed)
    generated.check_section(SECTION, MISMATCH_FILES)
    hardware = generated.sources, generated.top, generated.ports
    tools = {tool.name: tool.version for tool in map(require, ("verilator", "iverilog"))}
    design = generated.design
    lanes = design.groups * design.lanes if design.is_npu else model_of(design).capacity
    clocks = {"iverilog": int(np.clip(1_000_000 // lanes, *_ICARUS_CLOCKS)), "verilator": _VERILATOR_CLOCKS}
    times, wide = _NPU_TIMES if design.is_npu else 1, is_wide(design)
    benches = [(Cosimulation(name, *hardware, wide=wide), times * own) for name, own in clocks.items()]
    try:
        report, files = check_verilog(generated, benches, seed)
    except CheckFailed as error:
        report, files = failed_report(seed, error), {}
    return saved(generated, SECTION, {**report, "tools": tools}, files)


def saved(
    generated: Generated,
    section: str,
    report: dict[str, Any],
    files: Mapping[str, Content],
    inputs: MadeFrom | None = None,
) -> dict[str, Any]:
    """Store a report of `check`, and return it with the paths of its `files`."""
    generated.save_result(section, report, files, inputs)
    paths = {name.replace(".", "_"): str(generated.folder / section / name) for name in files}
    return {**report, **paths}


def check_verilog(
    generated: Generated, benches: Sequence[tuple[Cosimulation, int]], seed: int, checker_type: type[Checker] = Checker
) -> Findings:
    """`check` under Verilator; or, for a shell or an NPU, its own cases. What has passed before is not run again."""

    def simulate() -> Findings:
        if generated.design.is_npu:
            from dexgen.verify.npu.checking import check_npu

            players = {"verilator": VerilatedNpu(generated)}
            return check_npu(npu_of(generated.design), players, benches, seed, checker_type.longest)
        if generated.design.has_axi_shell:
            from dexgen.verify.shell.checking import check_shell

            return check_shell(generated, benches, seed), {}
        player = VerilatorPlayer(generated.sources, generated.top, generated.ports, monitors=True)
        return check(generated, {"verilator": player}, benches, seed, checker_type)

    runs = [(str(require(bench.simulator)), clocks) for bench, clocks in benches]
    return cached_check(generated, [str(require("verilator")), runs, seed, checker_type.__name__], simulate)


def check(
    generated: Generated,
    players: Mapping[str, Player],
    benches: Sequence[tuple[Cosimulation, int]],
    seed: int,
    checker_type: type[Checker] = Checker,
) -> Findings:
    """All the stimulus on each player, and that many clocks of it on each bench: the report, and files to keep."""
    report, tallies = checker_type(model_of(generated.design), seed).run(players, benches)
    files: dict[str, Content] = {}
    if mismatch := next((tally.mismatch for tally in tallies if tally.mismatch), None):
        files["mismatch.npz"] = _operands(mismatch.job)
        for bench in (bench for bench, _ in benches if bench.simulator == "iverilog"):
            files["mismatch.vcd"] = bench.play(mismatch.episodes, waveform=True).waveform or b""
    return report, files


def _operands(job: Job) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, x=job.x, w=job.w, bias=job.bias.astype(np.int32))
    return buffer.getvalue()
