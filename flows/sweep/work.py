"""A spec as tasks: its files read and checked, and each task named by all that its result depends on."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dexgen.errors import BadInput
from dexgen.flows.sweep.spec import Point, Spec
from dexgen.flows.sweep.tasks import FILES, perform
from dexgen.provenance import source_digest
from dexgen.support.folder import digest

MAX_FILE_BYTES = 1 << 30


@dataclass(frozen=True)
class Task:
    """`function(settings, *files)`. Its result is kept at `path` in the sweep's folder. `size` ranks its length."""

    label: str
    path: str
    settings: Mapping[str, Any]
    files: tuple[bytes | None, ...] = ()
    size: float = 0
    function: Callable[..., dict[str, Any]] = perform


File = tuple[bytes, str] | tuple[None, None]
"""Its content and digest."""


def key_of(settings: Mapping[str, Any], files: Sequence[File]) -> str:
    """A name for all that a result depends on."""
    return digest(json.dumps([settings, [content_digest for _, content_digest in files]], sort_keys=True))[:16]


def read_limited(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over a sweep's limit of {MAX_FILE_BYTES >> 30} GiB a file")
    return path.read_bytes()


def design_task(
    point: Point, number: int, kind: str, seed: int, own: Mapping[str, Any], files: Sequence[File] = ()
) -> Task:
    """With the settings `own`, beside the design's."""
    design = point.design
    settings = {"design": design.as_dict(), "seed": seed, "source": source_digest(), **own}
    path = f"points/{re.sub(r'[^a-zA-Z0-9]+', '-', str(design))}-{kind}-{key_of(settings, files)}.json"
    label, contents = f"{kind} point {number}, {design}", tuple(content for content, _ in files)
    return Task(label, path, settings, contents, design.groups * design.lanes)


class Work:
    """Each point's two tasks. Points that differ only in period or plan share the one that verifies."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._files: dict[tuple[str, str], tuple[bytes, str]] = {}
        if spec.platform.source:
            self._keep("platform", str(spec.platform.source), spec.platform.packed())
        if spec.inputs:
            self._check_workloads(spec.inputs)

    def verification(self, point: Point, number: int) -> Task:
        return design_task(point, number, "verify", self._spec.seed, {})

    def measurement(self, point: Point, number: int) -> Task:
        spec = self._spec
        settings: dict[str, Any] = {"period_ns": point.period_ns, "dont_use": spec.platform.dont_use}
        if point.model:
            workload = ", ".join(Path(name).name for name in (point.model, spec.inputs, point.plan) if name)
            settings |= {"sign": spec.sign, "batch": spec.batch, "energy_samples": spec.energy_samples}
            settings |= {"workload": workload}
        liberty = str(spec.platform.liberty) if spec.liberty else None  # Its files as one.
        platform = str(spec.platform.source) if spec.platform.source else None
        names = dict(zip(FILES, (liberty, point.model, spec.inputs, point.plan, platform), strict=True))
        files: list[File] = [self._read(role, name) if name else (None, None) for role, name in names.items()]
        return design_task(point, number, "measure", spec.seed, settings, files)

    def _read(self, role: str, name: str) -> tuple[bytes, str]:
        if (role, name) not in self._files:
            self._keep(role, name, read_limited(self._spec.path(name)))
        return self._files[role, name]

    def _keep(self, role: str, name: str, content: bytes) -> None:
        self._files[role, name] = content, digest(content)

    def _check_workloads(self, inputs: str) -> None:
        """Refuse now what would make every point fail."""
        from dexgen.flows.calibration.dataset import read_examples
        from dexgen.flows.calibration.scoring import metric_for
        from dexgen.flows.network.fitting import fit_plan, warn_of
        from dexgen.flows.network.network import load_network
        from dexgen.flows.network.plan import load_plan
        from dexgen.flows.network.runners import own_runner

        spec = self._spec
        if spec.path(inputs).is_file():
            self._read("inputs", inputs)
        for (model, plan_name, engine), point in {(p.model, p.plan, p.design.engine): p for p in spec.points}.items():
            assert model
            network = load_network(spec.path(model), spec.sign)
            self._keep("model", model, network.source.serialized)  # With any external weights.
            if not own_runner(point.design, "infer"):
                network.require_quantized()
            if not network.layers:
                raise BadInput(f"{network.name} has no layer that an engine can run")
            if plan_name:
                plan = load_plan(spec.path(plan_name))
                if plan.engine != point.design.engine:
                    raise BadInput(
                        f"{plan_name} is a plan for {plan.engine}, not {point.design.engine}:"
                        f" put `plan` in a table [{plan.engine}]"
                    )
                plan.check(network, point.design)
                network = load_network(network, plan.sign)
                alike = (p for p in spec.points if (p.model, p.plan, p.design.engine) == (model, plan_name, engine))
                for design in dict.fromkeys(p.design for p in alike):
                    with suppress(BadInput):  # That point alone will fail, and say why.
                        warn_of(fit_plan(plan, network, design)[1], design)
            metric_for(network, read_examples(network, spec.path(inputs))[0])
