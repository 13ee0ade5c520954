"""Calibration for an NPU: the planes that each layer skips, chosen by the whole block's clocks or energy.

`prune` gets no thresholds. It acts only in a layer's last pass, where the requantizers set the pace.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.passes.gain import takes_gain, with_gain
from dexgen.flows.calibration.layer_samples import LayerSample, Pair, for_trials
from dexgen.flows.calibration.metrics import Floats
from dexgen.flows.calibration.npu_costs import SKIPS, Cost
from dexgen.flows.calibration.trials import Experiment, Settings
from dexgen.flows.network.metering.tally import Tally
from dexgen.flows.network.network import Network
from dexgen.flows.network.plan import Setting
from dexgen.flows.npu.plans import OFFSETS, approximation_of, approximations_of
from dexgen.verify.job import Job, activate
from dexgen.verify.model import GAIN

_GAINS = (0.5, 2.0)


def _sums(job: Job, skip: int) -> NDArray[np.int64]:
    """Without the low planes of its inputs."""
    return replace(job, x=job.x >> skip << skip).accumulators() if skip else job.accumulators()


@dataclass
class _Meter:
    """Solves jobs as the NPU does under `settings`, and keeps the tallies."""

    costs: Mapping[str, Cost]
    settings: Settings
    tallies: dict[str, Tally] = field(default_factory=dict)

    def __call__(self, layer: Layer, group: int, job: Job) -> NDArray[np.int64]:
        setting, windows = self.settings.get(layer.name, Setting()), len(job.x)
        skip, sums = setting.skip or 0, _sums(job, setting.skip or 0)
        if cost := self.costs.get(layer.name):
            tally = self.tallies.setdefault(layer.name, Tally())
            tally.macs += math.prod(job.shape) * job.fan_in
            tally.effort += windows * cost.effort[skip]
            tally.full_cycles += (full := round(windows * cost.cycles[0]))
            tally.cycles += (cycles := round(windows * cost.cycles[skip]))
            tally.saved["skip"] += full - cycles
        return activate(sums + setting.learned[group][OFFSETS] if skip else sums, job.mode)


@dataclass(frozen=True)
class NpuExperiment(Experiment):
    costs: Mapping[str, Cost]

    def meter(self, settings: Settings) -> _Meter:
        return _Meter(self.costs, settings)

    def set_up(self, network: Network, settings: Settings) -> Network:
        gains = {name: own.gain for name, own in approximations_of(network, settings).items()}
        return network.with_layers(
            [with_gain(layer, gain) for layer in network.layers if (gain := gains.get(layer.name)) is not None]
        )

    def levels(self, policy: str, every: bool = False) -> Sequence[int]:
        return SKIPS if policy == "skip" and policy in self.design.policies else ()


@dataclass(frozen=True)
class NpuLayerSample(LayerSample):
    cost: Cost | None
    """None for a layer that the host runs."""
    by_skip: Mapping[int | None, Sequence[Mapping[str, object]]]
    """What was learned, for each group."""

    @classmethod
    def of(cls, experiment: Experiment, layer: Layer, aligned: bool, jobs: Sequence[Job], windows: int) -> LayerSample:
        assert isinstance(experiment, NpuExperiment)
        cost = experiment.costs.get(layer.name)
        learned: dict[int | None, Sequence[Mapping[str, object]]] = {s: _learn(layer, jobs, s) for s in SKIPS if cost}
        return cls(experiment, layer, aligned, for_trials(jobs), windows, (), cost, learned)

    @cached_property
    def takes_exits(self) -> bool:
        return self.cost is not None

    def setting(self, pair: Pair) -> Setting:
        return Setting(pair[0], None, self.by_skip[pair[0]]) if pair[0] in self.by_skip else Setting()

    def _solver(self, group: int) -> Callable[[Pair], tuple[Floats, float]]:
        job = self.jobs[group]

        def solve(pair: Pair) -> tuple[Floats, float]:
            meter = _Meter({self.layer.name: self.cost} if self.cost else {}, {self.layer.name: self.setting(pair)})
            values, gain = meter(self.layer, group, job), approximation_of(self.layer, self.setting(pair)).gain
            return values * (1.0 if gain is None else gain[0]), Tally.total(meter.tallies.values()).effort

        return solve


def _learn(layer: Layer, jobs: Sequence[Job], skip: int) -> list[dict[str, object]]:
    """By least squares: one gain for the layer, and an offset for each filter, that restore its exact sums."""
    exact, short = (np.hstack([_sums(job, own) for job in jobs]).astype(np.float64) for own in (0, skip))
    gain, spread = 1.0, np.maximum(exact.var(axis=0), 1)
    if takes_gain(layer) and layer.mode != "sign" and (variance := (short.var(axis=0) / spread).sum()):
        covariance = ((exact - exact.mean(axis=0)) * (short - short.mean(axis=0))).mean(axis=0)
        gain = round(float(np.clip((covariance / spread).sum() / variance, *_GAINS)), 4)
    offsets = np.rint(exact.mean(axis=0) / gain - short.mean(axis=0)).astype(int).reshape(len(jobs), -1)
    return [{OFFSETS: own, **({GAIN: gain} if gain != 1 else {})} for own in offsets.tolist()]
