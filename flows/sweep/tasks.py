"""What a worker does for a sweep. Only JSON values and bytes go in or out, so it needs none of the client's files."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dexgen.design import Design
from dexgen.errors import DexgenError, ToolError
from dexgen.flows.asic.platforms import unpack
from dexgen.flows.asic.synthesis import synth
from dexgen.flows.generation import generate
from dexgen.flows.report.facts import gather
from dexgen.flows.verification import verify
from dexgen.generated import open_generated
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Memory
from dexgen.provenance import record, source_digest
from dexgen.support.disk import is_full, scratch_dir
from dexgen.verify.engines import model_of
from dexgen.verify.passes import layer_cost

FILES = ("liberty", "model", "inputs", "plan", "platform")
_NPU_SLICES = 64  # Of an inference that run on the gates. Each layer gets its least number besides.
_PEAK_LAYER = (2**16, 2**10)  # Windows and filters: enough to hide the loading of weights.


def failure_of(error: Exception) -> dict[str, Any]:
    """What is recorded of a point that failed. A full disk is no fault of the point's, and stops the sweep."""
    if is_full(error):
        raise error
    if isinstance(error, DexgenError):
        return {"failure": str(error), "exit_status": error.exit_status}
    return {"failure": f"{type(error).__name__}: {error}", "exit_status": ToolError.exit_status}


def on_a_worker(work: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """`work(task, *files)`, refused if the worker's dexgen is another, and with the time that it took."""

    @functools.wraps(work)
    def checked(task: Mapping[str, Any], *files: bytes | None) -> dict[str, Any]:
        if task["source"] != source_digest():
            raise ToolError("the worker's dexgen differs from the client's: install the same one on both")
        began = time.monotonic()
        return {**work(task, *files), "seconds": round(time.monotonic() - began, 1)}

    return checked


def written(scratch: Path, names: Iterable[str], files: Iterable[bytes | None]) -> dict[str, Path]:
    """Those of `files` that there are, in the folder `scratch`."""
    contents = {name: content for name, content in zip(names, files, strict=False) if content is not None}
    for name, content in contents.items():
        (scratch / name).write_bytes(content)
    return {name: scratch / name for name in contents}


@on_a_worker
def perform(task: Mapping[str, Any], *files: bytes | None) -> dict[str, Any]:
    """Verify the task's design or, if it has a period, measure it. `files` are in the order of `FILES`.

    The result has a report's facts, as far as the work got, and the `failure` that stopped it, if any.
    """
    outcome = dict[str, Any]()
    with scratch_dir() as scratch:
        paths = written(scratch, FILES, files)
        folder, design = scratch / "design", Design(**task["design"])
        generate(design, folder)
        if "period_ns" not in task:
            verify(folder, task["seed"])
            return {"verify": open_generated(folder).result("verify")}
        try:
            outcome["peak_gmac_s"] = peak_macs_per_clock(design) / task["period_ns"]
            platform = unpack(paths.pop("platform"), scratch / "unpacked") if "platform" in paths else None
            synth(folder, task["period_ns"], paths.get("liberty"), task["dont_use"], platform)
            if "model" in paths:
                outcome["energy_samples"] = run_network(folder, task, paths)
        except Exception as error:
            outcome |= failure_of(error)
        return outcome | gather(open_generated(folder))


def peak_macs_per_clock(design: Design) -> float:
    if design.is_npu:
        return npu_of(design).peak_macs_per_clock
    model = model_of(design)
    windows, filters = _PEAK_LAYER
    return windows * filters * model.capacity / layer_cost(model, windows, filters, model.capacity, False).clocks


def run_network(folder: Path, task: Mapping[str, Any], paths: Mapping[str, Path], memory: Memory | None = None) -> int:
    """Score every sample, and measure the energy of some: it returns how many."""
    from dexgen.compiler.samples import join
    from dexgen.flows.asic.power.measurement import power
    from dexgen.flows.calibration.dataset import spread
    from dexgen.flows.network.network import load_network
    from dexgen.flows.network.tensor_files import read_inputs
    from dexgen.flows.report.workload import record_workload

    network, data = load_network(paths["model"], task["sign"]), read_inputs(paths["inputs"])
    plan, batch = paths.get("plan"), task["batch"]
    used = record(folder, **paths)
    record_workload(open_generated(folder), network, data, plan, batch, task["workload"], used, memory)
    samples = network.samples(data)
    chosen = [samples[index] for index in spread(len(samples), -(-task["energy_samples"] // batch) * batch)]
    few = {name: join(name, [feed[name] for feed in chosen]) if x.ndim else x for name, x in chosen[0].items()}
    of_an_npu: dict[str, Any] = {"memory": memory, "samples": _NPU_SLICES} if memory else {}
    power(folder, model=network, inputs=few, plan=plan, batch=batch, seed=task["seed"], **of_an_npu)
    return len(chosen)
