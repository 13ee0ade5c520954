"""How far a stochastic estimate may lie from `x @ w.T + bias`. This is what checks the reference itself."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.engines.isc.shape import Streams
from dexgen.verify.engines.isc.job import UNIT, W_ONE, X_ONE, StreamJob
from dexgen.verify.engines.isc.reference import margin_of
from dexgen.verify.job import Exit, Ints, Result, activate
from dexgen.verify.unsigned import unsigned_x

DEVIATIONS = 7


def tolerance(streams: Streams, job: StreamJob, cycles: Ints) -> NDArray[np.float64]:
    """(T, K), in accumulator units: what rounding can do, and `DEVIATIONS` times the noise of independent streams."""
    m, x = streams.range, unsigned_x(job).astype(np.float64) / X_ONE
    w = np.abs(job.w.astype(np.float64)) * m / W_ONE
    # A product's variance is at most x (1 - x) w**2 + x |w|. Rare events are not normal: allow for one more.
    variance = ((x * (1 - x)) @ (w**2).T + x @ w.T + 1) / cycles + (m / cycles) ** 2
    # Half a step in each weight, each input and the bias; a whole one at the end of a range.
    rounding = (x.sum(axis=1)[:, None] + 1) / 2**streams.fraction_bits + (x > 0) @ w.T / 2**streams.x_bits
    allowed: NDArray[np.float64] = (DEVIATIONS * np.sqrt(variance) + rounding) * UNIT / m
    return allowed


def broken(streams: Streams, job: StreamJob, result: Result) -> NDArray[np.bool_]:
    """(T, K): estimates that are too far out, and exits that nobody asked for. A cut stream promises no value."""
    error = np.abs(result.value - activate(job.accumulators(), job.mode))
    cut = result.exit == Exit.SKIP
    wrong: NDArray[np.bool_] = np.where(cut, not margin_of(job), error > tolerance(streams, job, result.cycles))
    wrong |= cut == (result.cycles == streams.length)
    return wrong
