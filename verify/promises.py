"""How far a result may lie from plain `x @ w.T + bias`. This is what checks the references themselves."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.verify.job import Exit, Job, Result, activate


def inexact(job: Job, result: Result) -> NDArray[np.bool_]:
    """(T, K): wrong values from exact exits, and approximate exits that nobody asked for."""
    excused = np.zeros(job.shape, bool)
    for reason, level in ((Exit.PRUNE, job.thresholds.prune), (Exit.SKIP, job.thresholds.skip)):
        if level is not None:
            excused |= result.exit == reason
    wrong: NDArray[np.bool_] = result.value != activate(job.accumulators(), job.mode)
    return wrong & ~excused
