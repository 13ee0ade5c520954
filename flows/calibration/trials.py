"""Measuring the accuracy and the cost of thresholds on a set of examples."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.frontends.onnx.runtime import blame_input
from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.samples import Tensors
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.calibration.budget import Baseline, Loss
from dexgen.flows.calibration.dataset import Example
from dexgen.flows.calibration.divergence import divergence_terms, divergences, temperature_of, thinned
from dexgen.flows.calibration.metrics import Floats, Metric
from dexgen.flows.network.fitting import set_up
from dexgen.flows.network.metering.meter import Meter
from dexgen.flows.network.metering.tally import Tally
from dexgen.flows.network.network import Network
from dexgen.flows.network.plan import Setting
from dexgen.verify.backends import ModelBackend
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job

Settings = Mapping[str, Setting]
T = TypeVar("T")
_TASKS = 32  # At most, for one trial: an executor sends the model with each.


class Tallying(Protocol):
    """Solves a layer's jobs, and keeps what each layer took."""

    tallies: dict[str, Tally]

    def __call__(self, layer: Layer, group: int, job: Job) -> NDArray[np.int64]: ...


@dataclass(frozen=True)
class Trial:
    """What `settings` gave: the scores of each case, their loss against the baseline, and the cost."""

    settings: Settings
    cases: Mapping[str, Floats]
    loss: Loss
    tally: Tally

    def as_dict(self) -> dict[str, Any]:
        costs = {name: value for name, value in self.tally.as_dict().items() if name != "clocks"}
        return {**describe(self.cases), **self.loss.as_dict(), **costs}


def mean_scores(cases: Mapping[str, Floats]) -> Floats:
    return np.asarray(np.mean(list(cases.values()), axis=0))


def describe(cases: Mapping[str, Floats]) -> dict[str, Any]:
    scores = mean_scores(cases)
    by_case = {"cases": {name: case.tolist() for name, case in cases.items()}} if len(cases) > 1 else {}
    return {"score": float(scores.mean()), "scores": scores.tolist(), **by_case}


@dataclass(frozen=True)
class Reference:
    """An example with what it is scored against: its target, and the exact model's `thinned` logits.

    `baseline` and `exact` are the counts that the baseline model and the exact INT8 one earn on it.
    `temperature` is that of the whole set of examples.
    """

    example: Example
    target: NDArray[Any]
    logits: NDArray[Any]
    baseline: Floats
    exact: Floats
    temperature: float = 1.0


@dataclass(frozen=True)
class Experiment:
    """A network on a design, and how it is scored. Its methods are the tasks that an executor is given.

    `on_logits` is the network without the sign policy, whose outputs a divergence needs.
    `float_model` is the baseline, if that is not the exact INT8 model. `batch` examples share their jobs.
    """

    network: Network
    on_logits: Network
    design: Design
    metric: Metric
    float_model: Network | None
    batch: int

    def batches(self, items: Sequence[T], at_most: int | None = None) -> list[Sequence[T]]:
        """`items` cut into batches; or into `at_most` parts, each of whole batches."""
        size = self.batch * (math.ceil(len(items) / self.batch / at_most) if at_most else 1)
        return [items[start : start + size] for start in range(0, len(items), size)]

    def meter(self, settings: Settings) -> Tallying:
        return Meter(ModelBackend(self.design), settings, rows=self.network.ports[0].rows)

    def set_up(self, network: Network, settings: Settings) -> Network:
        """`network` with the operands and gains that `settings` need."""
        return set_up(network, settings, self.design)

    def levels(self, policy: str, every: bool = False) -> Sequence[int]:
        """The thresholds to try for all layers at once, or `every` one that a layer may have."""
        model = model_of(self.design)
        return (model.all_levels if every else model.levels)(policy) if policy in self.design.policies else ()

    def references(self, examples: Sequence[Example]) -> tuple[list[Reference], Tally]:
        """The examples' references, and what they take with exact exits alone."""
        meter, found = self.meter({}), []
        for example, (output, logits) in zip(examples, self._outputs({}, meter, examples), strict=True):
            baseline = self._float_output(example.feed) if self.float_model else output
            target = self.metric.target_of(example.label, baseline)
            if np.size(baseline) != output.size:
                raise BadInput(f"the float model's output has shape {baseline.shape}, and INT8's {output.shape}")
            counts = self.metric.counts(baseline, target), self.metric.counts(output, target)
            found.append(Reference(example, target, logits, *counts))
        return found, Tally.total(meter.tallies.values())

    def run(self, settings: Settings, references: Sequence[Reference]) -> tuple[list[tuple[Floats, Floats]], Tally]:
        """Each example's counts and divergence terms under `settings`, and what they all take."""
        meter, metric = self.meter(settings), self.metric
        outputs = self._outputs(settings, meter, [reference.example for reference in references])
        found = [
            (metric.counts(output, own.target), divergence_terms(metric, own.logits, logits, own.temperature))
            for own, (output, logits) in zip(references, outputs, strict=True)
        ]
        return found, Tally.total(meter.tallies.values())

    def _float_output(self, feed: Tensors) -> Any:
        assert self.float_model
        with blame_input(f"{self.float_model.name} does not have the inputs and outputs of {self.network.name}"):
            return self.float_model.session.run([self.metric.output], feed)[0]

    def _outputs(
        self, settings: Settings, meter: Tallying, examples: Sequence[Example]
    ) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Each example's scored output and its logits. Under the sign policy the head runs again for those."""
        name, network = self.metric.output, self.set_up(self.network, settings)
        head = next((layer.name for layer in network.layers if layer.mode == "sign" and name in network.sign), None)
        on_logits = self.set_up(self.on_logits, settings) if head else network
        fork, rejoin = (_place(each, head) for each in (network, on_logits))
        for batch in self.batches(examples):
            samples = [dict(example.feed) for example in batch]
            network.advance(samples, meter, 0, fork)
            branches = [dict(sample) for sample in samples]
            network.advance(samples, meter, fork)
            on_logits.advance(branches, self.meter(settings), rejoin)
            for sample, branch in zip(samples, branches, strict=True):
                yield sample[name], thinned(self.metric, branch[name])


def _place(network: Network, layer: str | None) -> int:
    """The step that is `layer`; with none, the end."""
    places = (i for i, step in enumerate(network.steps) if isinstance(step, Layer) and step.name == layer)
    return next(places, len(network.steps))


def fan_out(executor: Executor | None, task: Callable[..., T], *arguments: Sequence[Any]) -> Iterator[T]:
    """`map`, on the executor if there is one."""
    return map(task, *arguments) if executor is None else executor.map(task, *arguments)


class Evaluator:
    """Tries settings on one set of examples, each setting only once."""

    def __init__(self, experiment: Experiment, references: Sequence[Reference], executor: Executor | None) -> None:
        self.experiment, self.references, self.executor = experiment, references, executor
        self._cases = [reference.example.case for reference in references]
        self.baseline = Baseline(experiment.metric, np.array([each.baseline for each in references]), self._cases)
        self._tasks = experiment.batches(references, _TASKS)
        self._tried: dict[object, Trial] = {}

    @classmethod
    def of(cls, experiment: Experiment, examples: Sequence[Example], executor: Executor | None) -> Evaluator:
        """Runs the exact model on `examples`. Raises `BadInput` if their labels do not suit the metric."""
        parts = list(fan_out(executor, experiment.references, experiment.batches(examples, _TASKS)))
        references = [reference for part, _ in parts for reference in part]
        temperature = temperature_of(experiment.metric, [reference.logits for reference in references])
        evaluator = cls(experiment, [replace(reference, temperature=temperature) for reference in references], executor)
        counts = np.array([reference.exact for reference in evaluator.references])
        evaluator._tried[frozenset()] = evaluator._trial({}, counts, 0.0, Tally.total(tally for _, tally in parts))
        return evaluator

    def subset(self, indices: Sequence[int]) -> Evaluator:
        """An evaluator of some of the examples; of all, this one."""
        chosen = [self.references[index] for index in indices]
        return self if len(chosen) == len(self) else Evaluator(self.experiment, chosen, self.executor)

    def __len__(self) -> int:
        return len(self.references)

    def __call__(self, settings: Settings) -> Trial:
        key = frozenset((name, s.skip, s.prune, s.aligned) for name, s in settings.items() if s != Setting())
        if key not in self._tried:
            parts = list(fan_out(self.executor, partial(self.experiment.run, settings), self._tasks))
            counts, terms = zip(*(pair for part, _ in parts for pair in part), strict=True)
            divergence, tally = float(divergences(terms).max()), Tally.total(tally for _, tally in parts)
            self._tried[key] = self._trial(settings, np.array(counts), divergence, tally)
        return self._tried[key]

    def _trial(self, settings: Settings, counts: Floats, divergence: float, tally: Tally) -> Trial:
        cases = self.experiment.metric.case_scores(counts, self._cases)
        return Trial(settings, cases, self.baseline.loss(counts, divergence), tally)
