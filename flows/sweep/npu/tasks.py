"""What a worker does for a sweep of NPUs: count a network's planes, screen designs on it, or confirm one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from dexgen.compiler.npu.lowering import Lowered, lower
from dexgen.compiler.npu.passes import beat_counts
from dexgen.compiler.npu.scheduling import estimate
from dexgen.compiler.static import make_static
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.asic.synthesis import synth
from dexgen.flows.generation import generate
from dexgen.flows.network.network import load_network
from dexgen.flows.network.plan import as_plan
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.npu.energy.model import estimated_energy
from dexgen.flows.npu.inference import infer_on_npu
from dexgen.flows.npu.plans import apply_plan
from dexgen.flows.report.facts import gather
from dexgen.flows.sweep.tasks import failure_of, on_a_worker, peak_macs_per_clock, run_network, written
from dexgen.flows.system.model import load_constants
from dexgen.generated import open_generated
from dexgen.npu.design import npu_of
from dexgen.npu.options import SRAM_KIB
from dexgen.npu.shape import Memory, Npu
from dexgen.shell import NPU
from dexgen.support.disk import scratch_dir

FILES = ("model", "inputs", "plan")
"""Of each network, in a task's files."""
Settings = Mapping[str, Any]


class _Loaded:
    """A network with one sample, and its stages for each kind of NPU that has been asked about."""

    def __init__(self, sign: tuple[str, ...], *files: bytes | None) -> None:
        with scratch_dir() as scratch:
            paths = written(scratch, FILES, files)
            self.plan = as_plan(paths.get("plan"))
            self.network = load_network(paths["model"], (*sign, *(self.plan.sign if self.plan else ())))
            self.sample = self.network.samples(read_inputs(paths["inputs"]))[0]
        self._static = make_static(self.network.graph, {name: x.shape for name, x in self.sample.items()})
        self._lowered: dict[Npu, Lowered] = {}

    def lowered(self, design: Design) -> Lowered:
        """Raises `BadInput` if `design` lacks a policy that the plan uses."""
        own = npu_of(design)
        npu = Npu(groups=own.groups, planes=own.planes, policies=own.policies)  # All that lowering depends on.
        if npu not in self._lowered:
            approximations = apply_plan(self.plan, self.network, design)[1] if self.plan else {}
            self._lowered[npu] = lower(self._static, npu, approximations)
        return self._lowered[npu]


_loaded = lru_cache(maxsize=8)(_Loaded)


@on_a_worker
def count_planes(task: Settings, *files: bytes | None) -> dict[str, Any]:
    """The mean planes in a beat of each stage, skipped ones too, from one run on the simulator with such beats."""
    loaded = _loaded(tuple(task["sign"]), *files)
    design = Design(shell=NPU, lanes=task["beat"], sram_kib=SRAM_KIB.most)
    run = infer_on_npu(loaded.network, loaded.sample, design, plan=loaded.plan)
    compiled, counted = run.compiled, iter(run.layers)
    planes, beats = Counter[str](), Counter[str]()
    for stages, program, owners in zip(
        compiled.lowered.segments, compiled.programs, compiled.schedule.owners, strict=True
    ):
        each = beat_counts(program.computes, npu_of(design))
        totals = (np.bincount(owners[0], n, len(stages)).astype(int) for n in (each, each * program.computes["skip"]))
        for stage, own, skipped in zip(stages, *totals, strict=True):
            planes[stage.name] += next(counted).counts.array_clocks + int(skipped)
            beats[stage.name] += int(own)
    return {"planes": {name: planes[name] / count for name, count in beats.items() if count}}


def _planes_at(beat: int, counted: Sequence[tuple[int, Mapping[str, float]]]) -> dict[str, float]:
    """Between the `counted` widths of beat. Each doubling adds about as many planes."""
    widths = np.log([width for width, _ in counted])
    names = counted[0][1] if counted else ()
    return {name: float(np.interp(np.log(beat), widths, [own[name] for _, own in counted])) for name in names}


@on_a_worker
def screen(task: Settings, *files: bytes | None) -> dict[str, Any]:
    """For each candidate by its key, the estimates of one inference, or why it cannot run."""
    loaded, constants, found = _loaded(tuple(task["sign"]), *files), load_constants(), dict[str, Any]()
    for key, candidate in task["candidates"].items():
        npu = npu_of(design := Design(**candidate["design"]))
        memory, planes = Memory(**candidate["memory"]), _planes_at(npu.beat, task["planes"])
        try:
            lowered = loaded.lowered(design)
            rough = estimate(lowered.segments, lowered.shared, npu, memory, planes)
        except BadInput as error:
            found[key] = {"refusal": str(error).partition(": raise")[0]}
            continue
        stages = [stage for stages in lowered.segments for stage in stages]
        joules = estimated_energy(
            stages, rough, npu, planes, replace(constants, clock_mhz=1e3 / candidate["period_ns"])
        )
        moved = rough.bytes_read + rough.bytes_written
        found[key] = {"clocks": rough.clocks, "external_bytes": moved, **joules._asdict()}
    return {"estimates": found}


@on_a_worker
def confirm(task: Settings, *files: bytes | None) -> dict[str, Any]:
    """Synthesise a design, and run each network on its model and its gates. `files` has `FILES` for each in turn.

    The result has a report's facts, each network's under `models`, and the `failure` that stopped the work, if any.
    """
    design, memory = Design(**task["design"]), Memory(**task["memory"])
    outcome: dict[str, Any] = {"peak_gmac_s": peak_macs_per_clock(design) / task["period_ns"], "models": []}
    with scratch_dir() as scratch:
        generate(design, folder := scratch / "design")
        try:
            met = synth(folder, task["period_ns"])["timing_met"]
            outcome |= gather(open_generated(folder))
            for index, own in enumerate(task["models"] if met else ()):
                paths = written(scratch, FILES, files[index * len(FILES) :])
                count = run_network(folder, {**task, **own, "batch": 1}, paths, memory)
                results = {section: open_generated(folder).result(section) for section in ("network", "power")}
                outcome["models"].append({"name": own["name"], "energy_samples": count, **results})
        except Exception as error:
            outcome |= failure_of(error)
    return outcome
