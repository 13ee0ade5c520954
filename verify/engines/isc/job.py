"""A job with what only stochastic layers have: a sigmoid, and inputs that are streams already."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dexgen.verify.job import Job

Bitstreams = NDArray[np.uint8]
"""(steps, windows, lanes) of zeros and ones."""

X_ONE, W_ONE = 256, 128
"""The input that stands for a stream of all ones, and the weight that stands for the range m."""
UNIT = X_ONE * W_ONE
"""The accumulator `x @ w.T + bias` that stands for a sum of m on every step."""


@dataclass(frozen=True)
class NStanh:
    """Sums are clipped to +-`range`, and move a counter with an even number of `states`."""

    range: int
    states: int


@dataclass(frozen=True)
class StreamJob(Job):
    """With a `sigmoid`, the result's digits are the neurons' output streams.

    With `streams`, those are the inputs, and `x` only says what they stand for: see `mean_of`.
    With a `batch`, the weights are loaded anew for every so many windows.
    """

    sigmoid: NStanh | None = None
    streams: Bitstreams | None = None
    batch: int | None = None


def as_stream_job(job: Job) -> StreamJob:
    return job if isinstance(job, StreamJob) else StreamJob(**vars(job))


def mean_of(streams: Bitstreams) -> NDArray[np.uint8]:
    """(windows, lanes): the nearest `x` to each stream."""
    ones = streams.sum(axis=0, dtype=np.uint16).astype(np.float32)
    nearest: NDArray[np.uint8] = np.minimum(np.rint(ones * (X_ONE / len(streams))), X_ONE - 1).astype(np.uint8)
    return nearest
