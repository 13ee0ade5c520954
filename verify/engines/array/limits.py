"""What the planes still to come can add to a sum: exact bounds, and expectations learned from calibration data.

With r planes left, the remainder is `(x mod 2**r) @ w.T`. The levels of skip and prune are tolerances of
2**level in accumulator units. With nothing learned they are guarantees; with learned statistics, expectations.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import PLANES
from dexgen.errors import BadInput
from dexgen.verify.job import Job

Int64s = NDArray[np.int64]
LEVELS = range(25)
_PER_FILTER = ("mean", "deviation")
_SCALE = 0.7  # Of a logistic remainder, in standard deviations. A true logistic's is 0.55: real tails are heavier.
_UNITS = 1 << np.arange(PLANES, dtype=np.int64)[:, None]


def learn(job: Job) -> dict[str, Any]:
    """The remainder's mean and standard deviation, by planes left (1 to 7) and filter."""
    x, w = job.x.view(np.uint8), job.w.T.astype(np.float32)
    remainders = ((x & np.uint8(2**left - 1)).astype(np.float32) @ w for left in range(1, PLANES))
    moments = np.array([(r.mean(axis=0, dtype=np.float64), r.std(axis=0, dtype=np.float64)) for r in remainders])
    return dict(zip(_PER_FILTER, np.rint(moments).astype(int).swapaxes(0, 1).tolist(), strict=True))


def _moments(job: Job) -> NDArray[np.float64] | None:
    """(2, 8, K): the learned means and deviations by planes left, if there are any."""
    learned = job.thresholds.learned
    if not learned.keys() - {"dropped"}:
        return None
    try:
        moments = np.array([learned[name] for name in _PER_FILTER], np.float64)
    except (KeyError, TypeError, ValueError):
        moments = np.empty(0)
    if moments.shape != (2, PLANES - 1, len(job.w)) or not (np.abs(moments) < 2**31).all():
        raise BadInput(f"the plan's statistics are not those of a layer of {len(job.w)} filters: calibrate again")
    return np.pad(moments, ((0, 0), (1, 0), (0, 0)))


def dropped_planes(job: Job) -> int:
    """The low planes that skip leaves out: as many as keep the error of every filter, or its RMS, under 2**skip."""
    if (skip := job.thresholds.skip) is None:
        return 0
    if job.thresholds.learned.get("dropped") in range(PLANES):
        return int(job.thresholds.learned["dropped"])
    if (moments := _moments(job)) is None:
        errors = ((_UNITS - 1) * np.abs(job.w).sum(axis=1, dtype=np.int64).max() + _UNITS)[:, 0] / 2
    else:
        errors = np.sqrt(np.square(moments[1]).mean(axis=1) + np.square(_UNITS[:, 0]) / 12)
    return int(np.logical_and.accumulate(errors[1:] < 2**skip).sum())


def for_filters(job: Job, filters: slice) -> Job:
    """`job` with what it has learned cut down to `filters`, and with the planes that all its filters drop."""
    learned: Mapping[str, Any] = job.thresholds.learned
    kept: dict[str, Any] = {name: [row[filters] for row in learned[name]] for name in _PER_FILTER if name in learned}
    if job.thresholds.skip is not None:
        kept["dropped"] = dropped_planes(job)
    return replace(job, thresholds=replace(job.thresholds, learned=kept))


@dataclass(frozen=True)
class Limits:
    """Let p be `(x >> r) @ w.T`, the products with r planes left.

    At r = `dropped` the accumulator is `(p + closing) << r`. Before that an output is taken to be at most zero
    if p < floors[r], and is certainly above zero if p >= floors[r] + spans.
    """

    dropped: int
    closing: Int64s
    floors: Int64s
    spans: Int64s


def limits_of(job: Job) -> Limits:
    bias, moments, dropped = job.bias.astype(np.int64), _moments(job), dropped_planes(job)
    net, spans = job.w.sum(axis=1, dtype=np.int64), np.abs(job.w).sum(axis=1, dtype=np.int64)
    most = (_UNITS - 1) * ((spans + net) // 2)
    if (prune := job.thresholds.prune) is not None and moments is None:
        most -= 2**prune - 1
    elif prune is not None and moments is not None:
        # An output whose expected sum is m loses s * log(1 + exp(m / s)) on average. Solve that for m.
        scale = _SCALE * np.maximum(moments[1], 1)
        expected = 2.0**prune + scale * np.log(-np.expm1(-(2.0**prune) / scale))
        most = np.minimum(most, np.rint(moments[0] - expected).astype(np.int64))
    doubled = (2**dropped - 1) * net if moments is None else 2 * np.rint(moments[0, dropped]).astype(np.int64)
    closing = (2 * bias + doubled + 2**dropped) >> (dropped + 1)
    return Limits(dropped, closing, (-bias - most) // _UNITS + 1, spans)
