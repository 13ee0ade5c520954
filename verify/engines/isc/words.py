"""What the host does: a job's operands as the words that the hardware holds, and its totals as accumulators."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.engines.isc.shape import BIAS_WEIGHTS, MAGNITUDE_BITS, Streams
from dexgen.verify.engines.isc.job import UNIT, W_ONE
from dexgen.verify.job import Ints, Job, activate
from dexgen.verify.unsigned import unsigned_bias

MAX_BIAS = (BIAS_WEIGHTS - 1) * UNIT
"""What a neuron holds of a bias. The host adds the rest to its result."""


def _rounded(numerator: Ints, denominator: Ints | int) -> NDArray[np.int64]:
    quotient: NDArray[np.int64] = (2 * numerator.astype(np.int64) + denominator) // (2 * denominator)
    return quotient


def weight_words(streams: Streams, w: Ints) -> NDArray[np.int16]:
    """For Sobol sources, w * m / 128 in fixed point. For LFSRs, w itself."""
    if not streams.is_sobol:
        return w.astype(np.int16)
    full = streams.range << streams.fraction_bits
    return np.asarray(np.minimum(np.rint(w * np.float32(full / W_ONE)), full - 1), np.int16)


def stored_words(streams: Streams, w: Ints) -> NDArray[np.int16]:
    """The bits of a lane's latches: two's complement for Sobol sources, and a sign above a magnitude for LFSRs."""
    words = weight_words(streams, w)
    return words if streams.is_sobol else np.abs(words) | (words < 0).astype(np.int16) << MAGNITUDE_BITS


def bias_words(streams: Streams, job: Job) -> NDArray[np.int64]:
    """The bias in fixed point, in the units of a neuron's sum."""
    return _rounded(unsigned_bias(job).clip(-MAX_BIAS, MAX_BIAS) * (streams.range << streams.fraction_bits), UNIT)


def values(streams: Streams, job: Job, totals: Ints, cycles: Ints) -> NDArray[np.int64]:
    """The estimates of `x @ w.T + bias`, under the job's mode. No two totals give the same estimate."""
    bias = unsigned_bias(job)
    estimates = _rounded(totals.astype(np.int64) * UNIT, streams.range * cycles.astype(np.int64))
    return activate(estimates + (bias - bias.clip(-MAX_BIAS, MAX_BIAS)), job.mode)
