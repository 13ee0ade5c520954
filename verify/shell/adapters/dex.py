"""DEX engines launch together, so a window takes as long as its slowest filter."""

from __future__ import annotations

import numpy as np

from dexgen.codes import PLANES
from dexgen.engines.dex.shape import EXTRA_CLOCKS
from dexgen.verify.engines.dex import Model
from dexgen.verify.engines.dex.layout import lay_out
from dexgen.verify.job import Ints, Job
from dexgen.verify.shell.adapters import EngineAdapter, Pacing, Steps
from dexgen.verify.shell.device import padded_to


class Adapter(EngineAdapter):
    model: Model
    keeps_in_step = False

    def on_lanes(self, job: Job) -> Ints:
        shape = self.model.shape
        used = shape.lanes if job.lanes is None else lay_out(shape, job).lanes
        if used == shape.lanes:
            return job.x
        groups = padded_to(job.x, used).reshape(len(job.x), -1, used)
        return padded_to(groups, shape.lanes).reshape(len(job.x), -1)

    def steps(self, job: Job) -> Steps:
        return Steps(self.on_lanes(job).shape[1])

    def pacing(self, job: Job, cycles: Ints) -> Pacing:
        clocks = cycles.max(axis=1).astype(np.int64) + EXTRA_CLOCKS
        return Pacing(np.maximum(clocks, PLANES), clocks + 1)
