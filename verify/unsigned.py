"""A job for hardware that takes unsigned activations only.

A signed x goes in as x + 128, and 128 times the sum of a filter's weights comes off its bias.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.verify.job import Ints, Job

_SIGN_OFFSET = 128


def unsigned_x(job: Job) -> Ints:
    return job.x.view(np.uint8) ^ np.uint8(_SIGN_OFFSET) if job.signed else job.x


def unsigned_bias(job: Job) -> NDArray[np.int64]:
    """The bias that gives the job's sums with `unsigned_x`."""
    bias: NDArray[np.int64] = job.bias.astype(np.int64) - _SIGN_OFFSET * job.signed * job.w.sum(1, dtype=np.int64)
    return bias
