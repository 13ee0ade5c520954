"""An NPU against the simulator and the graph's reference: every case on a fast player, and some again under cocotb."""

from __future__ import annotations

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dexgen.npu.shape import Npu
from dexgen.support.folder import Content
from dexgen.verify.npu.case import Case
from dexgen.verify.npu.firmware import Firmware
from dexgen.verify.npu.players import CocotbNpu, ScriptPlayer
from dexgen.verify.npu.suites import Episode, Suites
from dexgen.verify.sim.channels import Misbehaved
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.tally import Checks, Tally

log = logging.getLogger(__name__)

_REGISTER_CLOCKS = 120  # About what the accesses around a run take.
_WAVEFORM_CLOCKS = 3000
_FAVOURED, _TURNS = ("resets", "errors"), 2  # These gain most from another bus model, and from X.


@dataclass
class NpuTally(Tally):
    """A transaction is one result of a compute. `failed` is the episode that has the `failure`."""

    programs: int = 0
    failed: Episode = ()

    @property
    def transactions(self) -> int:
        return self.suites.total()


def clocks_of(episode: Sequence[Case]) -> int:
    """About how long it takes."""
    own = ((case.run.reset_at if case.run.reset else case.model.counters["clocks"], case.run) for case in episode)
    return sum((clocks + _REGISTER_CLOCKS) * 100 // (100 - run.stall_percent) for clocks, run in own)


def sample(episodes: Sequence[Episode], clocks: int, rng: np.random.Generator) -> list[Episode]:
    """Episodes from each suite in turn, those with stalls first, for about `clocks` in all, or else one reset."""
    suites = defaultdict(list)
    for index in rng.permutation(len(episodes)).tolist():
        if clocks_of(episodes[index]) < clocks // 4:
            suites[episodes[index][0].suite].append(episodes[index])
    stalled_first = {name: sorted(own, key=lambda each: not each[0].run.stall_percent) for name, own in suites.items()}
    queues = [stalled_first.pop(name, []) for name in _FAVOURED]
    queues = [queue[turn::_TURNS] for turn in range(_TURNS) for queue in queues] + list(stalled_first.values())
    chosen = []
    for episode in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues))):
        if clocks_of(episode) <= clocks:
            chosen.append(episode)
            clocks -= clocks_of(episode)
    return chosen or [min((episode for episode in episodes if episode[0].run.reset), key=clocks_of)]


def _shares(episodes: Sequence[Episode], count: int) -> list[list[Episode]]:
    """`episodes` in up to `count` lists that take about as long."""
    shares, clocks = [list[Episode]() for _ in range(min(count, len(episodes)))], [0] * min(count, len(episodes))
    for index in sorted(range(len(episodes)), key=lambda index: -clocks_of(episodes[index])):
        least = clocks.index(min(clocks))
        shares[least].insert(0, episodes[index])
        clocks[least] += clocks_of(episodes[index])
    return shares


def play(npu: Npu, player: ScriptPlayer, episodes: Sequence[Episode], timed: bool = True) -> NpuTally:
    """What `player` gets right of `episodes`, up to its first failure. Their clocks are judged only if `timed`."""
    shares, tally = _shares(episodes, player.copies), NpuTally()
    firmwares = [Firmware(npu) for _ in shares]
    observers = [
        [(episode, case, firmware.add(case.run)) for episode in share for case in episode]
        for share, firmware in zip(shares, firmwares, strict=True)
    ]
    for own, recording in zip(observers, player.play([firmware.script for firmware in firmwares]), strict=True):
        tally.clocks += recording.clocks
        for episode, case, observe in own:
            try:
                finding = (case if timed else case.untimed()).finding(observe(recording), npu)
            except Misbehaved as error:
                finding = str(error)
            if finding:
                story = ", then ".join(each.what for each in episode[: episode.index(case) + 1])
                tally.failure = f"in the suite {case.suite!r}: {finding}\n  the case: {story}"
                tally.failed = episode
                return tally
            tally.suites[case.suite] += case.results
            tally.programs, tally.resets = tally.programs + 1, tally.resets + bool(case.run.reset)
    return tally


class NpuChecker(Checks[ScriptPlayer, NpuTally]):
    def __init__(self, npu: Npu, seed: int, longest: float = math.inf) -> None:
        super().__init__(None, seed)
        self.npu, self.episodes = npu, [own for own in Suites(npu, seed).episodes() if clocks_of(own) <= longest]

    def on_player(self, player: ScriptPlayer, simulator: str) -> NpuTally:
        log.info("Running %s programs, and some again against cocotbext-axi", sum(map(len, self.episodes)))
        return self._named(play(self.npu, player, self.episodes), simulator)

    def on_cocotb(self, bench: Cosimulation, clocks: int) -> NpuTally:
        episodes = sample(self.episodes, clocks, np.random.default_rng([self.seed, clocks]))
        return self._named(play(self.npu, CocotbNpu(bench), episodes, timed=False), bench.name)

    def _named(self, tally: NpuTally, simulator: str) -> NpuTally:
        tally.failure = tally.failure and f"mismatch under {simulator} with seed {self.seed}, {tally.failure}"
        return tally


def check_npu(
    npu: Npu,
    players: Mapping[str, ScriptPlayer],
    benches: Sequence[tuple[Cosimulation, int]],
    seed: int,
    longest: float = math.inf,
) -> tuple[dict[str, Any], dict[str, Content]]:
    """The report of `verify`, from all cases on each player and about that many clocks on each bench.

    Cases of over `longest` clocks are left out. With the report comes the waveform of a failure, if that is short.
    Raises `CheckFailed` if the compiler is at fault.
    """
    report, tallies = NpuChecker(npu, seed, longest).run(players, benches)
    report["programs"] = sum(tally.programs for tally in tallies)
    files: dict[str, Content] = {}
    failed = min((tally.failed for tally in tallies if tally.failed), key=clocks_of, default=None)
    for bench, _ in benches if failed and clocks_of(failed) < _WAVEFORM_CLOCKS else ():
        if failed and bench.simulator == "iverilog":
            play(npu, player := CocotbNpu(bench, waveform=True), [failed], timed=False)
            files["mismatch.vcd"] = player.waves
    return report, files
