"""`verify`: the Verilog now in a folder against the reference."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dexgen.errors import CheckFailed
from dexgen.files import StrPath
from dexgen.folder import Content
from dexgen.generated import Generated, open_generated
from dexgen.options import read_seed
from dexgen.verify.backends import Player
from dexgen.verify.checking import Checker, Mismatch, Tally
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.sim.player import VerilatorPlayer
from dexgen.verify.tools import require, together

SECTION = "verify"
_VERILATOR_CLOCKS = 8000
_ICARUS_CLOCKS = (600, 2000)  # Of the largest designs and of the smallest: Icarus slows with every lane.


def verify(folder: StrPath, seed: int = 0) -> dict[str, Any]:
    """Check the Verilog now in `folder`, and write `folder/verify`. A mismatch is in the report, not raised."""
    generated, seed = open_generated(folder), read_seed(seed)
    hardware = generated.sources, generated.top, generated.ports
    tools = {tool.name: tool.version for tool in map(require, ("verilator", "iverilog"))}
    icarus_clocks = int(np.clip(1_000_000 // model_of(generated.design).capacity, *_ICARUS_CLOCKS))
    benches = [(Cosimulation("iverilog", *hardware), icarus_clocks)]
    benches += [(Cosimulation("verilator", *hardware), _VERILATOR_CLOCKS)]
    try:
        if generated.design.has_shell:
            from dexgen.verify.shell.checking import check_shell

            return saved(generated, SECTION, {**check_shell(generated, benches, seed), "tools": tools}, {})
        player = VerilatorPlayer(*hardware, monitors=True)
        report, files = check(generated, {"verilator": player}, benches, seed)
    except CheckFailed as error:
        report, files = {"passed": False, "transactions": 0, "seed": seed, "failure": str(error)}, {}
    return saved(generated, SECTION, {**report, "tools": tools}, files)


def saved(generated: Generated, section: str, report: dict[str, Any], files: Mapping[str, Content]) -> dict[str, Any]:
    """Store a report of `check`, and return it with the paths of its `files`."""
    generated.save_result(section, report, files)
    paths = {name.replace(".", "_"): str(generated.folder / section / name) for name in files}
    return {**report, **paths}


def check(
    generated: Generated,
    players: Mapping[str, Player],
    benches: Sequence[tuple[Cosimulation, int]],
    seed: int,
    checker_type: type[Checker] = Checker,
) -> tuple[dict[str, Any], dict[str, Content]]:
    """All the stimulus on each player, and that many clocks of it on each bench: the report, and files to keep."""
    checker = checker_type(model_of(generated.design), seed)
    tasks = {name: lambda p=player, n=name: checker.on_player(p, n) for name, player in players.items()}
    tasks |= {f"cocotb on {b.simulator}": lambda b=b, n=clocks: checker.on_cocotb(b, n) for b, clocks in benches}
    tallies: dict[str, Tally] = dict(zip(tasks, together(tasks.values()), strict=True))

    suites = sum((tally.suites for tally in tallies.values()), Counter[str]())
    exits = {name: sum(t.exits[name] for t in tallies.values()) for name in ("full", *generated.design.policies)}
    report: dict[str, Any] = {"passed": True, "transactions": suites.total(), "seed": seed}
    report |= {"suites": dict(suites), "exits": exits}
    report["runs"] = {
        name: {"transactions": tally.suites.total(), "clocks": tally.clocks, "resets": tally.resets}
        for name, tally in tallies.items()
    }
    files: dict[str, Content] = {}
    if mismatch := next((tally.mismatch for tally in tallies.values() if tally.mismatch), None):
        report |= {"passed": False, "failure": _described(mismatch, seed)}
        files["mismatch.npz"] = _operands(mismatch.job)
        for bench in (bench for bench, _ in benches if bench.simulator == "iverilog"):
            files["mismatch.vcd"] = bench.play(mismatch.episodes, waveform=True).waveform or b""
    elif silent := [name for name, count in exits.items() if not count]:
        report |= {"passed": False, "failure": f"the {silent[0]} exit never fired, so it has not been checked"}
    return report, files


def _operands(job: Job) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, x=job.x, w=job.w, bias=job.bias.astype(np.int32))
    return buffer.getvalue()


def _described(mismatch: Mismatch, seed: int) -> str:
    job, (t, k) = mismatch.job, mismatch.finding.at or (0, 0)
    lanes = np.flatnonzero((job.x[t] != 0) | (job.w[k] != 0))
    terms = [f"lane {i}: {job.x[t, i]} * {job.w[k, i]}" for i in lanes[:8]]
    terms += [f"and {len(lanes) - 8} more"] * (len(lanes) > 8)
    settings = f"mode {job.mode}, skip {job.thresholds.skip}, prune {job.thresholds.prune}"
    return "\n".join(
        [
            f"mismatch in the suite {mismatch.suite!r} under {mismatch.simulator}, with seed {seed}",
            f"  smallest failing job: {job.shape[0]} x {job.shape[1]} transactions of fan-in {job.fan_in}, {settings}",
            f"  transaction ({t}, {k}), {job.x.dtype}: {', '.join(terms) or 'all lanes zero'}; bias {job.bias[k]}",
            f"  {mismatch.finding.what}",
        ]
    )
