"""The networks of a sweep of NPUs, read and checked, and the tasks that take them."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from dexgen.compiler.samples import Tensors
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.calibration.dataset import read_examples, spread
from dexgen.flows.calibration.scoring import metric_for
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import load_plan
from dexgen.flows.npu.plans import apply_plan
from dexgen.flows.sweep.npu import tasks
from dexgen.flows.sweep.spec import Point, Spec, Workload
from dexgen.flows.sweep.work import File, Task, design_task, key_of, read_limited
from dexgen.npu.shape import Memory
from dexgen.provenance import source_digest
from dexgen.shell import NPU
from dexgen.support.folder import digest

RANDOM_INPUT = "a random input"
_SPREADS_IN_RANGE = 8
"""A random input is normal about the middle of its range, which spans this many standard deviations."""


def settings_of(point: Point) -> dict[str, Any]:
    return {"design": point.design.as_dict(), "period_ns": point.period_ns, "memory": asdict(point.memory or Memory())}


def point_key(point: Point) -> str:
    return digest(json.dumps(settings_of(point), sort_keys=True))[:16]


def _file(content: bytes | None) -> File:
    return (None, None) if content is None else (content, digest(content))


def _packed(feed: Tensors) -> bytes:
    """As a .npz, whose bytes depend on nothing else."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:  # `savez` would refuse an input named "file".
        for name, array in feed.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as in_buffer:
                np.save(in_buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _random_sample(network: Network, seed: int) -> Tensors:
    rng, sample = np.random.default_rng(seed), {}
    for port in network.ports:
        if port.shape is None or None in port.shape[1:]:
            raise BadInput(f"{network.name} leaves the size of its input {port} open: give the model `inputs`")
        if port.dtype.kind == "f":
            low, high = network.graph.input_ranges.get(port.name, (-1.0, 1.0))
        elif port.dtype.kind in "iu" and port.dtype.itemsize == 1:
            low, high = np.iinfo(port.dtype).min, np.iinfo(port.dtype).max
        else:
            raise BadInput(f"no random values suit the input {port} of {network.name}: give the model `inputs`")
        values = rng.normal((low + high) / 2, (high - low) / _SPREADS_IN_RANGE, [size or 1 for size in port.shape])
        sample[port.name] = np.clip(values, low, high).astype(port.dtype)
    return sample


class NetworkWork:
    """One workload's files. The screen takes one sample of its inputs, and a confirmation all of them.

    Raises `BadInput` for whatever would make every candidate fail.
    """

    def __init__(self, spec: Spec, workload: Workload) -> None:
        self.workload, network = workload, load_network(spec.path(workload.model), workload.sign)
        model, plan = _file(network.source.serialized), workload.plan and spec.path(workload.plan)
        network.require_quantized()
        if not network.layers:
            raise BadInput(f"{network.name} has no layer that an NPU can run")
        if plan:
            network = apply_plan(load_plan(plan), network, Design(shell=NPU))[0]
        data = spec.path(workload.inputs) if workload.inputs else _random_sample(network, spec.seed)
        inputs = read_limited(data) if isinstance(data, Path) and data.is_file() else None
        examples = read_examples(network, data)
        metric_for(network, example := examples[spread(len(examples), 1)[0]])
        sample, planned = _file(_packed(example.feed)), _file(read_limited(plan) if plan else None)
        self.files = (model, _file(inputs) if inputs else sample, planned)
        self._sampled = (model, sample, planned)
        self._settings = {"sign": workload.sign, "source": source_digest()}

    @property
    def title(self) -> str:
        """Its files, as the report names them."""
        own = self.workload
        return ", ".join(Path(name).name for name in (own.model, own.inputs or RANDOM_INPUT, own.plan) if name)

    def planes(self, beat: int) -> Task:
        settings = {**self._settings, "beat": beat}
        label = f"count the planes of {self.workload.name} in beats of {beat}"
        return self._task(label, f"points/planes-{key_of(settings, self._sampled)}.json", settings, tasks.count_planes)

    def screens(self, planes: Sequence[Any]) -> str:
        """What matches the files of all screening with these planes."""
        return f"points/screen-{key_of({**self._settings, 'planes': planes}, self._sampled)}-*.json"

    def screening(self, planes: Sequence[Any], points: Mapping[str, Point]) -> Task:
        """Of `points`, by their keys."""
        settings = {**self._settings, "planes": planes, "candidates": {k: settings_of(p) for k, p in points.items()}}
        path = self.screens(planes).replace("*", digest(" ".join(points))[:16])
        return self._task(f"screen {len(points)} candidates on {self.workload.name}", path, settings, tasks.screen)

    def _task(self, label: str, path: str, settings: Mapping[str, Any], function: Any) -> Task:
        contents = tuple(content for content, _ in self._sampled)
        return Task(label, path, settings, contents, len(contents[0] or b""), function)


def confirmation(spec: Spec, networks: Sequence[NetworkWork], point: Point, number: int) -> tuple[Task, Task]:
    """The task that verifies a point, and the one that measures it."""
    models = [{"name": each.workload.name, "workload": each.title, "sign": each.workload.sign} for each in networks]
    own = {**settings_of(point), "models": models, "energy_samples": spec.energy_samples}
    measuring = design_task(point, number, "measure", spec.seed, own, [f for each in networks for f in each.files])
    return design_task(point, number, "verify", spec.seed, {}), replace(measuring, function=tasks.confirm)
