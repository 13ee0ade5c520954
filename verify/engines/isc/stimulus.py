"""The jobs that a stochastic design is checked on. Longer streams get fewer windows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from dexgen.engines.isc.shape import MARGIN_BITS, STATE_BITS, Shape
from dexgen.verify.engines.isc.job import UNIT, NStanh, StreamJob, mean_of
from dexgen.verify.engines.isc.reference import leads, step_sums
from dexgen.verify.engines.isc.words import MAX_BIAS
from dexgen.verify.job import MAX_WEIGHT, MODES, Job, Thresholds
from dexgen.verify.stimulus import KINDS, extremes, random_fan_in, spread, uniform

_STEPS = 160  # Of one job's windows, as far as two streams allow.
_WIDEST = NStanh(2**STATE_BITS - 1, 2 ** (STATE_BITS + 1))


def _layer(shape: Shape, rng: Generator, turn: int) -> StreamJob:
    """Every lane or a few, up to two sets of filters and a short one, with binary inputs or streams."""
    length = shape.streams.length
    windows = int(np.clip(_STEPS // length, 2, 12))
    filters = shape.groups if turn % 3 == 0 else int(rng.integers(1, 2 * shape.groups + 2))
    fan_in = shape.lanes if turn % 4 < 2 else random_fan_in(rng, shape.lanes)
    x, w = (spread if turn % 5 > 2 else uniform)(rng, windows, filters, fan_in, np.uint8)
    job = StreamJob(x, w, rng.integers(-3 * UNIT, 3 * UNIT, filters), batch=(None, None, 1, 5, None)[turn % 5])
    if turn % 2:
        streams = (rng.integers(256, size=(length, *x.shape), dtype=np.uint8) < x).view(np.uint8)
        return replace(job, x=mean_of(streams), streams=streams)
    return job


def _sigmoids(shape: Shape, rng: Generator) -> Iterator[Job]:
    """Ranges and counters around the size of the sums, so that both clip often; and the smallest and largest."""
    for turn in range(16):
        job = _layer(shape, rng, turn)
        typical = 1 + int(np.abs(next(step_sums(shape.streams, job))).mean())
        limit, half = (int(n) for n in np.minimum(rng.integers(1, 2 * typical + 1, 2), _WIDEST.range))
        edges = {12: NStanh(1, 2), 13: _WIDEST, 14: NStanh(0, 4), 15: NStanh(_WIDEST.range, 2)}
        yield replace(job, sigmoid=edges.get(turn, NStanh(limit, 2 * half)))


def _margins(shape: Shape, rng: Generator) -> Iterator[Job]:
    """Margins that some window meets exactly, or misses by one, on a step of any number; and the two ends."""
    for turn in range(16):
        job = _layer(shape, rng, turn)
        totals = np.cumsum(list(step_sums(shape.streams, job)), axis=0, dtype=np.int64)
        lead = int(leads(rng.choice(totals[: 1 + len(totals) // (1 + turn % 3)]), shape.groups)[0, 0]) + turn // 8
        margin = {0: 1, 15: 2**MARGIN_BITS}.get(turn, lead)
        yield replace(job, thresholds=Thresholds(skip=int(np.clip(margin, 1, 2**MARGIN_BITS - 1))))


def _extremes(shape: Shape) -> Iterator[Job]:
    """The largest sums of both signs, with the largest biases beside them, through the counters too."""
    yield from (job for job in extremes(shape.lanes) if job.fan_in in (1, shape.lanes))
    ones = np.ones((shape.streams.length, 1, shape.lanes), np.uint8)
    signs = np.resize([1, -1], shape.groups + 1)
    w = np.repeat(MAX_WEIGHT * signs[:, None], shape.lanes, axis=1).astype(np.int8)
    job = StreamJob(mean_of(ones), w, signs * MAX_BIAS, streams=ones)
    yield from (replace(job, sigmoid=sigmoid) for sigmoid in (_WIDEST, NStanh(3, 8)))
    if shape.exits:
        yield replace(job, thresholds=Thresholds(skip=2**MARGIN_BITS - 1))


def _plain(shape: Shape, rng: Generator) -> Iterator[Job]:
    """Jobs as `simulate` gives them: any mode, signed inputs, and biases of every size."""
    for turn in range(12):
        job = _layer(shape, rng, 2 * turn)
        bias = rng.integers(-(2**31), 2**31, len(job.w)) >> rng.integers(0, 24, len(job.w))
        yield Job(job.x.view(KINDS[turn % 2]), job.w, bias, MODES[turn % 3])


def isc_stimulus(shape: Shape, rng: Generator) -> Iterator[tuple[str, Job]]:
    suites = {"sigmoids": _sigmoids(shape, rng), "random": _plain(shape, rng), "extremes": _extremes(shape)}
    suites |= {"margins": _margins(shape, rng)} if shape.exits else {}
    return ((name, job) for name, jobs in suites.items() for job in jobs)
