"""A design against its reference: every job on a fast player, and some again under cocotb, with stalls and resets."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dexgen.verify.job import Exit, Job, Result
from dexgen.verify.model import EngineModel
from dexgen.verify.program import Player, Program
from dexgen.verify.shrink import shrink
from dexgen.verify.sim.channels import Misbehaved
from dexgen.verify.sim.cosim import HANDLING, Cosimulation, Episode, episodes_of
from dexgen.verify.tally import Checks, Tally

log = logging.getLogger(__name__)

_PLAYER_TRIES, _COCOTB_TRIES = 300, 12
_PIECE_CLOCKS = 4000


@dataclass(frozen=True)
class Finding:
    """What went wrong, and at which (window, filter) if it was one transaction."""

    what: str
    at: tuple[int, int] | None = None


@dataclass(frozen=True)
class Mismatch:
    """The smallest failing job that was found, and the episodes that show it."""

    suite: str
    simulator: str
    job: Job
    finding: Finding
    episodes: Sequence[Episode[Program]]

    def described(self, seed: int) -> str:
        job, (t, k) = self.job, self.finding.at or (0, 0)
        lanes = np.flatnonzero((job.x[t] != 0) | (job.w[k] != 0))
        terms = [f"lane {i}: {job.x[t, i]} * {job.w[k, i]}" for i in lanes[:8]]
        terms += [f"and {len(lanes) - 8} more"] * (len(lanes) > 8)
        size = f"{job.shape[0]} x {job.shape[1]} transactions of fan-in {job.fan_in}"
        settings = f"mode {job.mode}, skip {job.thresholds.skip}, prune {job.thresholds.prune}"
        return (
            f"mismatch in the suite {self.suite!r} under {self.simulator}, with seed {seed}\n"
            f"  smallest failing job: {size}, {settings}\n"
            f"  transaction ({t}, {k}), {job.x.dtype}: {', '.join(terms) or 'all lanes zero'}; bias {job.bias[k]}\n"
            f"  {self.finding.what}"
        )


@dataclass
class Checked(Tally):
    """A tally up to the first mismatch."""

    mismatch: Mismatch | None = None

    def fail(self, mismatch: Mismatch, seed: int) -> None:
        self.mismatch, self.failure = mismatch, mismatch.described(seed)

    def add(self, suite: str, result: Result) -> None:
        self.suites[suite] += result.value.size
        self.exits.update(result.exit_counts())


def compare(model: EngineModel, job: Job, got: Result, timed: bool = False) -> Finding | None:
    """How `got` differs from the reference, in its clocks too if `timed`; or the reference from plain arithmetic."""
    expected = model.run(job, digits=True)
    for wrong, against in ((got.differs(expected), None), (model.broken_promises(job, expected), job.accumulators)):
        if wrong.any():
            t, k = map(int, np.argwhere(wrong)[0])
            if against:
                return Finding(f"the reference has {_shown(expected, t, k)}, but the sum is {against()[t, k]}", (t, k))
            return Finding(f"expected {_shown(expected, t, k)}; got {_shown(got, t, k)}", (t, k))
    if timed and got.clocks != expected.clocks:
        return Finding(f"expected {expected.clocks} clocks; took {got.clocks}")
    return None


def _shown(result: Result, t: int, k: int) -> str:
    code = int(result.exit[t, k])
    reason = Exit(code).name.lower() if code < len(Exit) else code
    text = f"value {result.value[t, k]}, exit {reason}, {result.cycles[t, k]} cycles"
    if result.digits is not None:
        text += ", digits " + "".join("0+-"[digit] for digit in result.digits[t, k, : result.cycles[t, k]])
    return text


class Checker(Checks[Player, Checked]):
    """The checks of an engine. A briefer kind sets `longest`, about the most clocks of any one job or NPU program."""

    longest = math.inf

    def __init__(self, model: EngineModel, seed: int) -> None:
        super().__init__(model.design.policies, seed)
        self.model = model
        self.jobs = list(model.stimulus(np.random.default_rng(seed)))

    def _program(self, job: Job) -> Program:
        return self.model.program(job, np.random.default_rng(self.seed))

    def on_player(self, player: Player, simulator: str) -> Checked:
        def attempt(job: Job) -> Result | Finding:
            return next(self._outcomes(player, [job]))

        tally, cases = Checked(), self.jobs if player.copies == 1 else self._pieces()
        outcomes = self._outcomes(player, [job for _, job in cases])
        for suite, job in cases:
            if suite not in tally.suites:
                log.info("Checking: %s", suite)
            outcome = next(outcomes)
            if isinstance(outcome, Finding):
                job, finding = self._smallest(job, outcome, attempt, _PLAYER_TRIES)
                tally.fail(Mismatch(suite, simulator, job, finding, [Episode(self._program(job))]), self.seed)
                break
            tally.add(suite, outcome)
            tally.clocks += outcome.clocks
        return tally

    def _outcomes(self, player: Player, jobs: Sequence[Job]) -> Iterator[Result | Finding]:
        """What each job gives, as far as the first finding."""
        for batch in (jobs[first : first + player.copies] for first in range(0, len(jobs), player.copies)):
            try:
                traces = player.play_together([self._program(job) for job in batch])
            except Misbehaved as error:
                if len(batch) == 1:
                    yield Finding(str(error))
                    return
                alone = [next(self._outcomes(player, [job])) for job in batch]
                if not any(isinstance(outcome, Finding) for outcome in alone):
                    raise  # No one job is to blame.
                yield from alone
                return
            for job, trace in zip(batch, traces, strict=True):
                got = self.model.collect(job, trace)
                yield compare(self.model, job, got, timed=True) or got

    def _pieces(self) -> list[tuple[str, Job]]:
        """The jobs with the long ones cut up, shortest first, so that no copy of a design waits long for another."""
        pieces = []
        for suite, job in self.jobs:
            (windows, filters), (_, held) = job.shape, self.model.tile(job)
            step = held * max(1, filters * _PIECE_CLOCKS // (held * self.model.run(job).clocks))
            spans = (slice(first, min(first + step, filters)) for first in range(0, filters, step))
            pieces += [(suite, self.model.part(job, np.arange(windows), span)) for span in spans]
        return sorted(pieces, key=lambda piece: self.model.run(piece[1]).clocks)

    def on_cocotb(self, bench: Cosimulation, clocks: int) -> Checked:
        """Pieces of jobs from every suite, about `clocks` in all, with no reset between them but those mid-way."""
        log.info("Checking stalls, back-pressure and resets under %s", bench.simulator)
        chosen = self._sample(clocks)
        episodes = [self._episodes(job, i) for i, (_, job) in enumerate(chosen)]
        played = bench.play([episode for group in episodes for episode in group])
        tally, done = Checked(clocks=played.clocks), 0
        for i, (suite, job) in enumerate(chosen):
            done += len(episodes[i])
            got = self.model.collect(job, played.traces[done - 1]) if done <= len(played.traces) else None
            finding = compare(self.model, job, got) if got else Finding(str(played.breach))
            if finding or not got:
                tally.fail(self._narrow(bench, suite, job, finding or Finding(""), episodes[: i + 1]), self.seed)
                break
            tally.add(suite, got)
            tally.resets += len(episodes[i]) - 1
        return tally

    def _narrow(
        self, bench: Cosimulation, suite: str, job: Job, finding: Finding, history: Sequence[list[Episode[Program]]]
    ) -> Mismatch:
        turn = len(history) - 1

        def attempt(candidate: Job) -> Result | Finding:
            played = bench.play(self._episodes(candidate, turn))
            if played.breach:
                return Finding(played.breach)
            got = self.model.collect(candidate, played.traces[-1])
            return compare(self.model, candidate, got) or got

        small, finding = self._smallest(job, finding, attempt, _COCOTB_TRIES)
        # A job that would not shrink may fail only after those before it.
        episodes = [e for group in history for e in group] if small is job else self._episodes(small, turn)
        return Mismatch(suite, bench.name, small, finding, episodes)

    def _smallest(
        self, job: Job, finding: Finding, attempt: Callable[[Job], Result | Finding], tries: int
    ) -> tuple[Job, Finding]:
        log.info("Found a mismatch; looking for a smaller one")
        findings = [finding]

        def fails(candidate: Job) -> bool:
            if isinstance(outcome := attempt(candidate), Finding):
                findings.append(outcome)
            return isinstance(outcome, Finding)

        return shrink(self.model, job, finding.at, fails, tries), findings[-1]

    def _episodes(self, job: Job, turn: int) -> list[Episode[Program]]:
        def second_half() -> tuple[int, int]:
            clocks = self.model.run(job).clocks
            return clocks // 2, clocks

        return episodes_of(self._program(job), self.seed, turn, second_half)

    def _sample(self, clocks: int) -> list[tuple[str, Job]]:
        """A few transactions of one job from each suite in turn, until the clocks are spent."""
        rng = np.random.default_rng(self.seed)
        suites = list(dict.fromkeys(suite for suite, _ in self.jobs))
        chosen: list[tuple[str, Job]] = []
        while clocks > 0 or len(chosen) < len(HANDLING):
            suite = suites[len(chosen) % len(suites)]
            jobs = [job for name, job in self.jobs if name == suite]
            job = jobs[rng.integers(len(jobs)) if chosen else 0]
            (windows, filters), (together, held) = job.shape, self.model.tile(job)
            k = int(rng.integers(max(1, filters - held)))
            rows = rng.permutation(windows)[: together + 2]
            chosen.append((suite, self.model.part(job, rows, slice(k, min(k + held + 1, filters)))))
            clocks -= self.model.run(chosen[-1][1]).clocks
        return chosen
