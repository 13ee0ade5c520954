"""What a sweep is asked for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dexgen.design import Design
from dexgen.flows.asic.description import KNOWN
from dexgen.flows.asic.platforms import Platform
from dexgen.npu.shape import Memory

EXACT = "exact"


@dataclass(frozen=True)
class Point:
    """A design at a clock period, and the files that it is scored with, as the spec names them."""

    design: Design
    period_ns: float
    model: str | None = None
    plan: str | None = None
    memory: Memory | None = None


@dataclass(frozen=True)
class Workload:
    """One of the networks that an NPU must run, `runs` times in a round. Its `limits` are for one inference."""

    name: str
    model: str
    inputs: str | None
    plan: str | None
    sign: tuple[str, ...]
    runs: float
    limits: Mapping[str, float]


@dataclass(frozen=True)
class Search:
    """For an NPU. `axes` has the values to choose from, by engine and key.

    Up to `candidates` of their combinations are screened, and the best `confirm` of those are built.
    """

    workloads: tuple[Workload, ...]
    axes: Mapping[str, Mapping[str, Sequence[Any]]]
    candidates: int
    confirm: int


@dataclass(frozen=True)
class Spec:
    """`limits` are by figure, in its column's unit. Paths are relative to `folder`."""

    folder: Path
    points: tuple[Point, ...]
    inputs: str | None
    sign: tuple[str, ...]
    batch: int
    energy_samples: int
    liberty: tuple[str, ...]
    dont_use: tuple[str, ...]
    seed: int
    objective: str
    limits: Mapping[str, float]
    platform_source: str | None = None
    search: Search | None = None
    """In place of `points`."""

    @property
    def scored(self) -> Sequence[Point | Workload]:
        """Whatever names a model and a plan."""
        return self.search.workloads if self.search else self.points

    def files(self) -> set[str]:
        """Every file that it names."""
        named = [self.inputs, *self.liberty, *(name for each in self.scored for name in (each.model, each.plan))]
        named += [workload.inputs for workload in self.search.workloads] if self.search else []
        return {name for name in named if name}

    @cached_property
    def platform(self) -> Platform:
        return platform_of(self.folder, self.liberty, self.dont_use, self.platform_source)

    def path(self, name: str) -> Path:
        return _path(self.folder, name)


def _path(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path raises on a name such as ~copy.onnx)


def platform_of(folder: Path, liberty: Iterable[str], dont_use: Iterable[str], source: str | None) -> Platform:
    by_name = source is None or (source in KNOWN and not (folder / source).exists())
    files = [_path(folder, name) for name in liberty]
    return Platform.of(files, dont_use, source if by_name else _path(folder, str(source)))
