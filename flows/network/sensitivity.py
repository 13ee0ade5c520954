"""Thresholds per layer: what each saves, what it harms, and the best order in which to spend a budget.

Trying every threshold of every layer on the whole network would take thousands of runs. Instead:

1. Each layer's thresholds are tried on that layer alone, on a few of its windows. That gives the effort
   and the squared error in the layer's own output.
2. One probe for each layer and policy is carried through the rest of the network, which gives the harm at
   the output for each unit of that error.
3. Harms are taken to add up. Layers then move along their effort-against-harm hulls, best bargain first.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dexgen.design import Design
from dexgen.flows.network.dataset import Example, spread
from dexgen.flows.network.inference import Meter
from dexgen.flows.network.layer import Layer
from dexgen.flows.network.metrics import Floats
from dexgen.flows.network.network import exactly
from dexgen.flows.network.plan import Setting
from dexgen.flows.network.trials import Bench, Settings, fan_out
from dexgen.verify.backends import ModelBackend
from dexgen.verify.job import Ints, Job
from dexgen.verify.passes import pass_jobs

Pair = tuple[int | None, int | None]
"""Skip and prune."""
OFF: Pair = (None, None)

_RUN = 64  # Windows are kept in runs of neighbours, since an engine's effort may depend on their order.
_LEARNING_WINDOWS = 4096
_TRIAL_TRANSACTIONS = 2**16
_TRIAL_WINDOWS = 512  # at least
_TRIAL_GROUPS = 8
_LEVELS = 7  # of each policy: the boldest that are not hopeless
_HOPELESS = 0.5  # squared error, as a share of the variance of the layer's output
_PROBE = 0.02  # likewise: well above rounding, and small enough for the rest of the network to respond linearly


@dataclass(frozen=True)
class Profile:
    """One layer alone: the effort of each pair over all the examples, and its error as a share of the variance."""

    learned: Sequence[Mapping[str, Any]]
    effort: Mapping[Pair, float]
    error: Mapping[Pair, float]

    def setting(self, pair: Pair) -> Setting:
        return Setting() if pair == OFF else Setting(*pair, self.learned)

    def probes(self) -> dict[int, Pair]:
        """For each policy by its place in a pair, the pair that uses it alone with an error nearest `_PROBE`."""
        chosen = {}
        for policy in (0, 1):
            if alone := [pair for pair, error in self.error.items() if pair[1 - policy] is None and error > 0]:
                chosen[policy] = min(alone, key=lambda pair: abs(math.log(self.error[pair] / _PROBE)))
        return chosen

    def harm(self, pair: Pair, gains: Mapping[int, float]) -> float:
        """Skip's share of a pair's error is what it causes alone; the rest is prune's."""
        by_skip = min(self.error[pair[0], None], self.error[pair])
        spare = max(gains.values(), default=0.0)
        return gains.get(0, spare) * by_skip + gains.get(1, spare) * (self.error[pair] - by_skip)


def _runs(count: int, wanted: int) -> Ints:
    """About `wanted` of `count` rows, in runs. They are drawn by chance: a stride would follow image columns."""
    runs = -(-count // _RUN)
    starts = np.sort(np.random.default_rng(count).choice(runs, min(runs, -(-wanted // _RUN)), replace=False))
    rows = (starts[:, None] * _RUN + np.arange(_RUN)).ravel()
    return rows[rows < count]


def _collect(bench: Bench, share: float, examples: Sequence[Example]) -> dict[str, list[tuple[int, int, Job]]]:
    """By layer, its jobs on exact inputs with just a few windows: (group, windows in the whole job, job)."""
    kept: dict[str, list[tuple[int, int, Job]]] = {}

    def solve(layer: Layer, group: int, job: Job) -> Any:
        rows = _runs(len(job.x), math.ceil(share * _LEARNING_WINDOWS))
        kept.setdefault(layer.name, []).append((group, len(job.x), replace(job, x=job.x[rows])))
        return exactly(layer, group, job)

    bench.network.advance([dict(example.feed) for example in examples], solve)
    return kept


def _profile(design: Design, layer: Layer, parts: Sequence[tuple[int, int, Job]]) -> Profile:
    backend, groups = ModelBackend(design), layer.geometry.groups
    model = backend.model
    jobs = [replace(parts[g][2], x=np.concatenate([job.x for _, _, job in parts[g::groups]])) for g in range(groups)]
    passes = [pass_jobs(job, model.capacity) for job in jobs]
    learned = [model.learn(only[0]) if len(only) == 1 else {} for only in passes]
    learned = learned if any(learned) else []

    tried = spread(groups, _TRIAL_GROUPS)
    filters = len(tried) * len(jobs[0].w)
    rows = _runs(len(jobs[0].x), max(_TRIAL_WINDOWS, _TRIAL_TRANSACTIONS // filters))
    jobs = [replace(job, x=job.x[rows]) for job in jobs]
    weight = sum(windows for _, windows, _ in parts) / (len(rows) * len(tried))
    exact = [exactly(layer, group, job) for group, job in enumerate(jobs)]
    truth = layer.finish(exact).astype(np.float64)
    variance = max(float(truth.var()), 1e-30) * len(rows) * filters
    effort: dict[Pair, float] = {}
    error: dict[Pair, float] = {}

    def measure(pair: Pair) -> float:
        if pair not in error:
            values, effort[pair] = list(exact), 0.0
            for group in tried:
                job = replace(jobs[group], thresholds=Setting(*pair, learned).thresholds(group))
                result = backend.run(job)
                values[group] = result.value
                effort[pair] += weight * model.effort(job, result)
            error[pair] = float(np.square(layer.finish(values) - truth).sum()) / variance
        return error[pair]

    def useful(policy: str) -> list[int | None]:
        levels = model.all_levels(policy) if policy in design.policies else ()
        alone = (lambda level: (level, None)) if policy == "skip" else (lambda level: (None, level))
        hopeful = list(itertools.takewhile(lambda level: measure(alone(level)) < _HOPELESS, levels))
        while len(hopeful) > 1 and effort[alone(hopeful[-1])] >= effort[alone(hopeful[-2])]:
            hopeful.pop()  # past the top digit, a threshold does nothing more
        return [None, *hopeful[-_LEVELS:]]

    for pair in itertools.product(useful("skip"), useful("prune")):
        measure(pair)
    kept = [pair for pair in error if error[pair] < _HOPELESS]
    return Profile(learned, {pair: effort[pair] for pair in kept}, {pair: error[pair] for pair in kept})


def profile_layers(bench: Bench, examples: Sequence[Example], executor: Executor | None) -> dict[str, Profile]:
    batches, layers = bench.batches(examples), bench.network.layers
    collected = list(fan_out(executor, partial(_collect, bench, 1 / len(batches)), batches))
    layers = tuple(layer for layer in layers if layer.name in collected[0])
    parts = ([part for batch in collected for part in batch[layer.name]] for layer in layers)
    profiles = fan_out(executor, partial(_profile, bench.design), layers, parts)
    return {layer.name: profile for layer, profile in zip(layers, profiles, strict=True)}


def _probe(
    bench: Bench, probes: Mapping[str, Mapping[int, Setting]], examples: Sequence[Example]
) -> tuple[Floats, dict[tuple[str, int], Floats]]:
    """By output channel: the exact output's energy, and the squared change that each probe makes to it."""
    network, backend = bench.network.with_sign(()), ModelBackend(bench.design)

    def softened(samples: Sequence[Mapping[str, Any]], start: int, first: Any) -> Floats:
        branch = [dict(sample) for sample in samples]
        network.advance(branch, first, start, start + 1)
        network.advance(branch, exactly, start + 1)
        return np.concatenate([bench.metric.soften(sample[bench.metric.output]) for sample in branch])

    prefix = [dict(example.feed) for example in examples]
    truth, changes = softened(prefix, 0, exactly), {}
    for index, step in enumerate(network.steps):
        if isinstance(step, Layer):
            for policy, setting in probes.get(step.name, {}).items():
                change = softened(prefix, index, Meter(backend, {step.name: setting})) - truth
                changes[step.name, policy] = np.square(change).sum(axis=(0, 2))
        network.advance(prefix, exactly, index, index + 1)
    return np.square(truth).sum(axis=(0, 2)), changes


def _hull(profile: Profile, gains: Mapping[int, float]) -> Iterator[tuple[float, Pair]]:
    """The layer's worthwhile pairs from mild to bold, each with the harm that it adds per effort saved."""
    harms = {pair: profile.harm(pair, gains) for pair in profile.effort}
    here, effort = OFF, profile.effort
    while cheaper := [pair for pair in effort if effort[pair] < effort[here]]:
        prices = {pair: max(harms[pair] - harms[here], 0.0) / (effort[here] - effort[pair]) for pair in cheaper}
        here = min(cheaper, key=lambda pair: (prices[pair], effort[pair]))
        yield prices[here], here


def ladder(
    bench: Bench, profiles: Mapping[str, Profile], examples: Sequence[Example], executor: Executor | None
) -> list[Settings]:
    """Plans from the exact one to the boldest. Each differs from the one before in one layer."""
    pairs = {name: profile.probes() for name, profile in profiles.items()}
    probes = {n: {p: profiles[n].setting(pair) for p, pair in pairs[n].items()} for n in pairs}
    parts = list(fan_out(executor, partial(_probe, bench, probes), bench.batches(examples)))
    # A small region counts as much as a large one; classes compete, so they share one scale.
    energy = np.maximum(sum(part[0] for part in parts), 1.0) if bench.metric.overlap else 1.0
    moves = []
    for name, profile in profiles.items():
        gains = {
            policy: float(np.sum(sum(part[1][name, policy] for part in parts) / energy)) / profile.error[pair]
            for policy, pair in pairs[name].items()
        }
        dearest = 0.0
        for price, pair in _hull(profile, gains):
            dearest = max(dearest, price)
            moves.append((dearest, name, pair))
    rungs: list[Settings] = [{name: Setting() for name in profiles}]
    for _, name, pair in sorted(moves, key=lambda move: move[0]):
        rungs.append({**rungs[-1], name: profiles[name].setting(pair)})
    return rungs
