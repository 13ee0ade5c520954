"""A job in rounds: the engines are set up with as many filters as they hold, and then every window passes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dexgen.shell.adapters import ACTIVATIONS
from dexgen.shell.outputs import MASK
from dexgen.verify.job import Ints, Job
from dexgen.verify.program import Beats, Program
from dexgen.verify.shell.adapters import EngineAdapter, Int64s, Pacing

Run = tuple[Beats, int, int]


@dataclass(frozen=True)
class Round:
    """Each of `engines` holds `held` of `filters`, but for the last, which has the rest."""

    filters: slice
    held: int
    engines: int
    setup: Sequence[Run]
    activations: Sequence[Run]

    @property
    def count(self) -> int:
        return int(self.filters.stop - self.filters.start)


def rounds_of(program: Program, filters: int, held: int, outputs: int, results: int = 0) -> list[Round]:
    """One engine's `program`, whose sets have `held` filters, dealt to `outputs` engines.

    With several, each round's setup ends with its mask, which holds back the next for that many `results`.
    """
    phases = [list(runs) for _, runs in itertools.groupby(program.runs, lambda run: run[0].channel == ACTIVATIONS)]
    setups, addressed, rounds = phases[::2], dict[Beats, Beats](), []
    for first in range(0, len(setups), outputs):
        sets, setup = setups[first : first + outputs], []
        for engine, (beats, row, count) in ((i, run) for i, runs in enumerate(sets) for run in runs):
            if outputs > 1:
                if beats not in addressed:
                    addressed[beats] = Beats(beats.channel, {**beats.fields, "engine": np.zeros(len(beats), np.int64)})
                beats = addressed[beats]
                beats.fields["engine"][row : row + count] = engine
            setup.append((beats, row, count))
        if outputs > 1:
            setup.append(
                (Beats(MASK, {"enabled": np.array([2 ** len(sets) - 1]), "results": np.array([results])}), 0, 1)
            )
        span = slice(first * held, min((first + outputs) * held, filters))
        rounds.append(Round(span, held, len(sets), setup, phases[2 * first + 1]))
    return rounds


def setups_of(adapter: EngineAdapter, job: Job, outputs: int) -> list[Round]:
    """The rounds of `job` for those who bring their own activations."""
    model = adapter.model
    one_window = model.part(job, np.arange(1), slice(None))
    return rounds_of(model.program(one_window), len(job.w), model.tile(job)[1], outputs)


def pacings(adapter: EngineAdapter, job: Job, cycles: Ints, rounds: Sequence[Round]) -> Iterator[Pacing]:
    """Each round's pacing. Engines that keep in step have the same in all."""
    if adapter.keeps_in_step:
        return itertools.repeat(adapter.pacing(job, cycles), len(rounds))
    by_filter = np.ascontiguousarray(cycles.T)
    return (adapter.pacing(job, by_filter[each.filters].T) for each in rounds)


def arrivals(pacing: Pacing, sizes: Int64s, pace: int = 0) -> tuple[Int64s, Int64s]:
    """The clock of each tile's first beat and of each window's result, if a window takes at least `pace` clocks."""
    gaps = np.maximum(pacing.spans, sizes * pace)
    starts = np.cumsum(gaps) - gaps
    return starts, (starts if len(starts) == len(pacing.latencies) else np.repeat(starts, sizes)) + pacing.latencies
