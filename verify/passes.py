"""Jobs that no engine takes as they are: weights beyond +-127, and a fan-in beyond its lanes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dexgen.verify.engines import Cost, EngineModel
from dexgen.verify.job import MAX_WEIGHT, Exit, Job, Result, Thresholds, activate


def split_weights(job: Job) -> Job:
    """The same sums with int8 weights within +-127: the excess of a weight goes on a further lane."""
    rest = job.w
    if rest.min() >= -MAX_WEIGHT and rest.max() <= MAX_WEIGHT:
        return replace(job, w=rest.astype(np.int8, copy=False))
    rest, inputs = rest.astype(np.int32), np.arange(job.fan_in)
    sources, weights = [], []
    while len(inputs):
        part = rest.clip(-MAX_WEIGHT, MAX_WEIGHT)
        sources.append(inputs)
        weights.append(part.astype(np.int8))
        unfinished = (rest != part).any(axis=0)
        rest, inputs = (rest - part)[:, unfinished], inputs[unfinished]
    return replace(job, x=job.x[:, np.concatenate(sources)], w=np.concatenate(weights, axis=1))


def _passes(fan_in: int, capacity: int) -> list[slice]:
    return [slice(start, min(start + capacity, fan_in)) for start in range(0, fan_in, capacity)]


def pass_jobs(job: Job, capacity: int) -> list[Job]:
    """The jobs that an engine of `capacity` lanes really runs for `job`.

    A pass of several sees only part of the sum, so it is linear and takes no exit. The last has the bias.
    """
    job = split_weights(job)
    if job.fan_in <= capacity:
        return [job]
    linear = replace(job, bias=np.zeros_like(job.bias), mode="linear", thresholds=Thresholds())
    parts = [replace(linear, x=job.x[:, span], w=job.w[:, span]) for span in _passes(job.fan_in, capacity)]
    return [*parts[:-1], replace(parts[-1], bias=job.bias)]


def run_in_passes(job: Job, capacity: int, run: Callable[[Job], Result]) -> Result:
    """`job` through `run`, one pass at a time; the host adds the passes up and applies the mode."""
    parts = pass_jobs(job, capacity)
    if len(parts) == 1:
        return run(parts[0])
    total, cycles, clocks = np.zeros(job.shape, np.int64), np.zeros(job.shape, np.int32), 0
    for result in map(run, parts):
        total += result.value
        cycles += result.cycles
        clocks += result.clocks
    return Result(activate(total, job.mode), cycles, np.full(job.shape, Exit.FULL, np.uint8), clocks)


def layer_cost(model: EngineModel, windows: int, filters: int, fan_in: int, bias: bool) -> Cost:
    """The cost of a layer of any fan-in. The details are those of its first pass, with `passes` added."""
    spans = _passes(fan_in, model.capacity)
    costs = [model.cost(windows, filters, s.stop - s.start, bias and s is spans[-1]) for s in spans]
    return Cost(
        sum(cost.full_cycles for cost in costs),
        sum(cost.clocks for cost in costs),
        {**costs[0].details, "passes": len(spans)},
    )
