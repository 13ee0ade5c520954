"""`verify`'s stimulus on the gate simulator, 64 jobs at a time."""

from __future__ import annotations

import copy
from collections.abc import Iterator

import numpy as np

from dexgen.flows.asic.gates.kernel import COPIES
from dexgen.flows.asic.gates.simulator import GateSimulator
from dexgen.verify.backends import Player
from dexgen.verify.checking import Checker, Tally
from dexgen.verify.job import Job
from dexgen.verify.program import Program, Trace
from dexgen.verify.sim.channels import Misbehaved

_PIECE_CLOCKS = 4000


class _PlayedAhead:
    """Gives the traces of `programs` in turn, playing a batch whenever it runs out, and then whatever it is asked."""

    def __init__(self, simulator: GateSimulator, programs: list[Program]) -> None:
        self.simulator, self.waiting = simulator, programs
        self.traces: dict[int, Trace] = {}
        self.hang: Misbehaved | None = None

    def play(self, program: Program) -> Trace:
        if self.waiting and program is self.waiting[0]:
            batch, self.waiting = self.waiting[:COPIES], self.waiting[COPIES:]
            try:
                self.traces = dict(zip(map(id, batch), self.simulator.run(batch).traces, strict=True))
            except Misbehaved as error:  # One by one, the batch will show which job it was.
                self.hang = error
        return self.traces.get(id(program)) or self.simulator.play(program)


class GateChecker(Checker):
    """Cuts long jobs into pieces, so that no copy of the netlist waits long for another."""

    _programs: dict[int, Program] = {}  # noqa: RUF012

    def _program(self, job: Job) -> Program:
        return self._programs.get(id(job)) or super()._program(job)

    def _pieces(self, job: Job) -> Iterator[Job]:
        (windows, filters), (_, held) = job.shape, self.model.tile(job)
        step = held * max(1, filters * _PIECE_CLOCKS // (held * self.model.run(job).clocks))
        for first in range(0, filters, step):
            yield self.model.part(job, np.arange(windows), slice(first, min(first + step, filters)))

    def on_player(self, player: Player, simulator: str) -> Tally:
        assert isinstance(player, GateSimulator)
        cut = copy.copy(self)
        pieces = [(suite, piece) for suite, job in self.jobs for piece in self._pieces(job)]
        cut.jobs = sorted(pieces, key=lambda piece: self.model.run(piece[1]).clocks)
        cut._programs = {id(job): self._program(job) for _, job in cut.jobs}
        ahead = _PlayedAhead(player, list(cut._programs.values()))
        tally = Checker.on_player(cut, ahead, simulator)
        if ahead.hang and not tally.mismatch:
            raise ahead.hang
        return tally
