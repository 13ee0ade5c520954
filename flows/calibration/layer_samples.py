"""A few windows of each layer, on which thresholds are tried without the rest of the network."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.passes.gain import takes_gain
from dexgen.compiler.requantization import Requantization
from dexgen.design import Design
from dexgen.flows.calibration.dataset import Example, spread
from dexgen.flows.calibration.metrics import Floats
from dexgen.flows.calibration.trials import Experiment, fan_out
from dexgen.flows.network.metering.jobs import exactly
from dexgen.flows.network.metering.tally import effort_of
from dexgen.flows.network.plan import Setting
from dexgen.verify.engines import model_of
from dexgen.verify.job import Ints, Job
from dexgen.verify.model import GAIN
from dexgen.verify.passes import pass_jobs, run_in_passes

Pair = tuple[int | None, int | None]
"""Skip and prune."""
OFF: Pair = (None, None)

_RUN = 64  # Windows are kept in runs of neighbours, since an engine's effort may depend on their order.
_LEARNING_WINDOWS = 4096
_TRIAL_TRANSACTIONS = 2**16
_TRIAL_WINDOWS = 512  # at least
_TRIAL_GROUPS = 8


@dataclass(frozen=True)
class LayerSample:
    """A job for each group of `layer`, on exact inputs. The jobs stand for `windows` windows each."""

    experiment: Experiment
    layer: Layer
    aligned: bool
    jobs: Sequence[Job]
    windows: int
    learned: Sequence[Mapping[str, Any]]

    @classmethod
    def of(cls, experiment: Experiment, layer: Layer, aligned: bool, jobs: Sequence[Job], windows: int) -> LayerSample:
        """With what the engine learns from `jobs`, and then a few of their windows."""
        model = model_of(experiment.design)
        passes = (pass_jobs(job, model.capacity) for job in jobs)
        learned = [model.learn(only[0]) if len(only) == 1 else {} for only in passes]
        if not takes_gain(layer):
            learned = [{name: values for name, values in own.items() if name != GAIN} for own in learned]
        return cls(experiment, layer, aligned, for_trials(jobs), windows, learned if any(learned) else [])

    @property
    def design(self) -> Design:
        return self.experiment.design

    @cached_property
    def takes_exits(self) -> bool:
        """Whether it runs in one pass. If not, no threshold could be measured, and so it gets none."""
        return all(len(pass_jobs(job, model_of(self.design).capacity)) == 1 for job in self.jobs)

    def setting(self, pair: Pair) -> Setting:
        pair = pair if self.takes_exits else OFF
        return Setting(*pair, () if pair == OFF else self.learned, self.aligned)

    def full_cycles(self) -> float:
        model = model_of(self.design)
        passes = (part for job in self.jobs for part in pass_jobs(job, model.capacity))
        return float(sum(np.mean(model.full_cycles(part)) for part in passes))

    def measurer(self) -> Callable[[Pair], tuple[float, float]]:
        """For a pair: the layer's effort, and its output's squared error as a share of its variance.

        The output is clipped but not rounded, since the noise of rounding does not add up from layer to layer.
        """
        assert self.layer.operands is not None
        output, filters, groups = self.layer.operands.output, len(self.jobs[0].w), spread(len(self.jobs), _TRIAL_GROUPS)
        columns = (np.array(groups)[:, None] * filters + np.arange(filters)).ravel()
        steps, ends = np.ones(len(columns)), (-math.inf, math.inf)
        if isinstance(output, Requantization):
            steps, ends = output.ratio[columns], (output.low - output.zero_point, output.high - output.zero_point)
        elif output.scale is not None:
            steps = output.scale[columns]
        truth = (np.hstack([exactly(self.layer, group, self.jobs[group]) for group in groups]) * steps).clip(*ends)
        variance, solvers = max(float(truth.var()), 1e-30), [self._solver(group) for group in groups]
        whole = len(self.jobs) / len(groups) * self.windows / len(truth)

        @cache
        def measure(pair: Pair) -> tuple[float, float]:
            values, efforts = zip(*(solve(pair) for solve in solvers), strict=True)
            error = np.square((np.hstack(values) * steps).clip(*ends) - truth).mean() / variance
            return sum(efforts) * whole, float(error)

        return measure

    def _solver(self, group: int) -> Callable[[Pair], tuple[Floats, float]]:
        """For a pair, one group's values with their gain, and its effort."""
        model = model_of(self.design)
        run = model.rerunner() if self.takes_exits else model.run

        def solve(pair: Pair) -> tuple[Floats, float]:
            job = replace(self.jobs[group], thresholds=self.setting(pair).thresholds(group))
            result = run_in_passes(job, model.capacity, run)
            values: Floats = np.multiply(result.value, model.gain(job))
            return values, effort_of(model, pass_jobs(job, model.capacity), result)

        return solve


def _runs(count: int, wanted: int, seed: int = 0) -> Ints:
    """About `wanted` of `count` rows, in runs. They are drawn by chance: a stride would follow image columns."""
    runs = -(-count // _RUN)
    starts = np.sort(np.random.default_rng(seed).choice(runs, min(runs, -(-wanted // _RUN)), replace=False))
    rows = (starts[:, None] * _RUN + np.arange(_RUN)).ravel()
    return rows[rows < count]


def _collect(
    experiment: Experiment, aligned: Sequence[str], windows: int, seed: int, examples: Sequence[Example]
) -> dict[str, list[tuple[int, Job]]]:
    """By layer, each of its jobs cut down to about `windows`, beside the number that it had."""
    kept: dict[str, list[tuple[int, Job]]] = {}

    def solve(layer: Layer, group: int, job: Job) -> NDArray[np.int64]:
        few = replace(job, x=job.x[_runs(len(job.x), windows, seed)])
        kept.setdefault(layer.name, []).append((len(job.x), few))
        return exactly(layer, group, job)

    experiment.network.with_aligned(aligned).advance([dict(example.feed) for example in examples], solve)
    return kept


def for_trials(jobs: Sequence[Job]) -> list[Job]:
    """The jobs of a layer's groups, cut down to as many windows as a trial needs."""
    filters = min(len(jobs), _TRIAL_GROUPS) * len(jobs[0].w)
    rows = _runs(len(jobs[0].x), max(_TRIAL_WINDOWS, _TRIAL_TRANSACTIONS // filters))
    return [replace(job, x=job.x[rows]) for job in jobs]


def sample_layers(
    experiment: Experiment,
    examples: Sequence[Example],
    aligned: bool,
    executor: Executor | None,
    kind: type[LayerSample] = LayerSample,
) -> dict[str, LayerSample]:
    """A sample of each layer by name, with what the design learns from a larger one."""
    batches, names = experiment.batches(examples), [layer.name for layer in experiment.network.layers if aligned]
    task = partial(_collect, experiment, names, math.ceil(_LEARNING_WINDOWS / len(batches)))
    collected, samples = list(fan_out(executor, task, range(len(batches)), batches)), {}
    for layer in experiment.network.with_aligned(names).layers:
        groups, parts = layer.geometry.groups, [part for batch in collected for part in batch.pop(layer.name, [])]
        if not parts:
            continue
        jobs = [replace(parts[g][1], x=np.concatenate([job.x for _, job in parts[g::groups]])) for g in range(groups)]
        samples[layer.name] = kind.of(experiment, layer, aligned, jobs, sum(windows for windows, _ in parts[::groups]))
    return samples
