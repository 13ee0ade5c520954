"""What `power` gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.power.survey import Measured

if TYPE_CHECKING:
    from dexgen.flows.network.inference import Inference
    from dexgen.flows.npu.inference import NpuInference


@dataclass(frozen=True)
class Power:
    """What `power` measured, in all and for each layer."""

    total: Measured
    layers: Mapping[str, Measured]
    activity: Activity
    workload: str
    inference: Inference | NpuInference | None
    top: str
    period_ns: float
    wire_load: bool

    @property
    def energy_j(self) -> float:
        return self.total.energy.energy_j

    def as_dict(self) -> dict[str, Any]:
        total, energy = self.total, self.total.energy
        seconds = total.clocks * self.period_ns * 1e-9
        modules = [
            {"name": name, **share.as_dict(), "cells": {kind: e.energy_j for kind, e in share.by("kind").items()}}
            for name, share in energy.by("module").items()
        ]
        layers = [
            {"name": name, **layer.as_dict(), "modules": {m: e.energy_j for m, e in layer.energy.by("module").items()}}
            for name, layer in self.layers.items()
        ]
        return {
            **total.as_dict(),
            "workload": self.workload,
            "top": self.top,
            "period_ns": self.period_ns,
            "seconds": seconds,
            "power_w": self.energy_j / seconds,
            "fj_per_mac": 1e15 * self.energy_j / total.macs if total.macs else None,
            "tops_per_w": 2e-12 * total.macs / self.energy_j,
            "coverage": self.activity.coverage,
            "wire_load": self.wire_load,
            "modules": modules,
            "layers": layers,
            "inference": self.inference and self.inference.as_dict(),
        }
