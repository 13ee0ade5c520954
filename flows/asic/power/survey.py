"""The energy of a stream of jobs, layer by layer: short ones played whole, long ones sampled."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from dexgen.design import Design
from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.kernel import COPIES, TEAMS
from dexgen.flows.asic.gates.simulator import GateSimulator
from dexgen.flows.asic.liberty import Floats
from dexgen.flows.asic.power.energy import Energy, Meter
from dexgen.flows.asic.power.sampling import Counts, play, sample
from dexgen.verify.backends import ModelBackend
from dexgen.verify.job import Job, Result

log = logging.getLogger(__name__)

_HELD_BYTES = 256 * 2**20
"""Jobs wait until they take this much, so that many small inputs share their samples."""
_JOB_BYTES = 1024


@dataclass
class Measured:
    """The energy of some work. `samples` is 0, and so is the variance, if all of it was played."""

    energy: Energy
    clocks: int = 0
    macs: int = 0
    samples: int = 0
    variance_j2: float = 0.0

    def add(self, other: Measured) -> None:
        self.energy = self.energy + other.energy
        self.clocks += other.clocks
        self.macs += other.macs
        self.samples += other.samples
        self.variance_j2 += other.variance_j2

    @property
    def error_j(self) -> float:
        """The standard error of sampling."""
        return math.sqrt(self.variance_j2)

    def as_dict(self) -> dict[str, float]:
        counts = {"clocks": self.clocks, "macs": self.macs, "samples": self.samples}
        return {**self.energy.as_dict(), "error_j": self.error_j, **counts}


@dataclass
class _Batch:
    """Passes of one layer and one shape, with the clocks of each."""

    jobs: list[Job] = field(default_factory=list)
    clocks: list[int] = field(default_factory=list)


class Survey(ModelBackend):
    """The reference, noting each pass that it runs. `assign` says which layer those belong to.

    Jobs that take at most `whole_clocks` side by side are played whole. Others share `samples` samples by
    their clocks, in rounds of 64, and get at least one round.
    """

    def __init__(
        self, design: Design, simulator: GateSimulator, meter: Meter, samples: int, whole_clocks: float, seed: int
    ) -> None:
        super().__init__(design)
        self._simulator, self._meter = simulator, meter
        self._samples, self._whole_clocks = samples, whole_clocks
        self._rng = np.random.default_rng(seed)
        self._passes: list[tuple[Job, int]] = []
        self._batches: dict[tuple[str, tuple[int, ...]], _Batch] = defaultdict(_Batch)
        self._held_bytes = 0
        self._toggles, self._high = np.zeros((2, simulator.netlist.nets))
        self._layers: dict[str, Measured] = defaultdict(self.nothing)

    def nothing(self) -> Measured:
        return Measured(self._meter.nothing())

    def _run_pass(self, job: Job) -> Result:
        result = super()._run_pass(job)
        self._passes.append((job, result.clocks))
        return result

    def assign(self, layer: str, job: Job) -> None:
        """Put the passes of `job`, which has just been run, down to `layer`."""
        self._layers[layer].macs += len(job.x) * job.w.size
        for part, clocks in self._passes:
            batch = self._batches[layer, (*part.x.shape, *self.model.tile(part))]
            self._held_bytes += part.x.nbytes + part.w.nbytes + _JOB_BYTES
            batch.jobs.append(part)
            batch.clocks.append(clocks)
        self._passes.clear()
        if self._held_bytes > _HELD_BYTES:
            self._flush()

    def finish(self) -> tuple[dict[str, Measured], Activity]:
        """Each layer's energy, and the activity of all."""
        self._flush()
        clocks = sum(layer.clocks for layer in self._layers.values())
        return dict(self._layers), _activity(clocks, self._toggles, self._high)

    def _flush(self) -> None:
        clocks = sum(sum(batch.clocks) for batch in self._batches.values())
        for (layer, _), batch in self._batches.items():
            rounds = max(1, round(self._samples / COPIES * sum(batch.clocks) / clocks))
            self._layers[layer].add(self._measure(layer, batch, rounds))
        self._batches.clear()
        self._held_bytes = 0

    def _measure(self, layer: str, batch: _Batch, rounds: int) -> Measured:
        clocks, turns = sum(batch.clocks), range(0, len(batch.jobs), COPIES)
        whole = sum(max(batch.clocks[first : first + COPIES]) for first in turns) <= self._whole_clocks
        log.info("%s the %s clocks of %s on the gates", "Playing" if whole else "Sampling", f"{clocks:,}", layer)
        if whole:
            played = (play(self._simulator, self.model, batch.jobs[first : first + COPIES]) for first in turns)
            counts: Counts = sum(played, next(played))
        else:
            counts = sample(self._simulator, self.model, batch.jobs, clocks, rounds, self._rng)
        activity = _activity(clocks, counts.toggles.sum(axis=1), counts.high)
        self._toggles += activity.toggles
        self._high += activity.duty * clocks
        tariff = self._meter.tariff(activity)
        energy = tariff.energy(activity.toggles, clocks)
        if whole:
            return Measured(energy, clocks)
        variance_j2 = TEAMS * float(np.var(tariff.price_j(len(counts.toggles)) @ counts.toggles, ddof=1))
        return Measured(energy, clocks, samples=rounds * COPIES, variance_j2=variance_j2)


def _activity(clocks: int, toggles: Floats, high: Floats) -> Activity:
    """An estimate for a net that hardly moves may fall just outside what is possible."""
    return Activity(clocks, np.maximum(toggles, 0), np.clip(high / max(clocks, 1), 0, 1))
