"""The logic's energy from samples: slices of each layer's computes, and of the loads and the stores.

Those are the strata. A team of eight copies of the gates plays eight slices of one. What they spend beyond idle clocks
is scaled by the stratum's events over the slices' own, and the idle energy of the layer's true clocks is added.
"""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.kernel import COPIES, TEAMS
from dexgen.flows.npu.energy import slices
from dexgen.flows.npu.energy.events import Floats, Records, compute_events, parallel_steps
from dexgen.flows.npu.energy.ledger import Ledger
from dexgen.flows.npu.energy.model import events_j
from dexgen.flows.npu.energy.replay import Replayer, run_of, run_on_gates
from dexgen.flows.npu.energy.slices import Ints, Replay, alone
from dexgen.flows.npu.energy.workload import Workload
from dexgen.npu.commands import COMPUTE, TRANSFER, Opcode, Program
from dexgen.verify.npu.simulator import simulate_computes

log = logging.getLogger(__name__)

SLICE_CLOCKS = 1_000
"""A compute that takes longer is cut, unless it is one tile."""
_TRANSFER_BEATS = 256
_TEAM = COPIES // TEAMS
_LEAST_TEAMS = 2
"""Of each stratum: their spread gives its error."""
_IDLE_CLOCKS = 32
_FETCHER = "fetcher"
_COMPUTES, _LOADS, _STORES = range(3)


class _Slice(NamedTuple):
    """Slice `number` of `cuts` of a command in one of the three lists of an execution."""

    execution: int
    which: int
    command: int
    number: int
    cuts: int


@dataclass(eq=False)
class _Stratum:
    """`size` is its events, in any unit, and `shares` says which layers they belong to. Computes bring `clocks`."""

    which: int
    size: float
    shares: dict[str, float]
    clocks: int
    commands: Ints
    """Rows of an execution, a command, its slices, and about how many clocks each takes."""
    teams: list[_Team] = field(default_factory=list)

    @property
    def sampled(self) -> float:
        return sum(team.size for team in self.teams)


@dataclass(eq=False)
class _Team:
    stratum: _Stratum
    slices: list[_Slice]
    clocks: int
    size: float = 0
    spent_j: float = 0


def _lists(program: Program) -> tuple[Records, Records, Records]:
    return program.computes, program.loads, program.stores


def _strata(work: Workload) -> list[_Stratum]:
    found: list[list[Ints]] = [[], [], []]
    owners = np.concatenate([work.owners[execution.number] for execution in work.executions])
    for index, execution in enumerate(work.executions):
        counts = work.computed[execution.number]
        clocks = np.asarray(counts.clocks - counts.stall_transfers).astype(np.int64)
        for which, commands in enumerate(_lists(execution.program)):
            if which == _COMPUTES:
                cuts = slices.compute_slices(commands, clocks, SLICE_CLOCKS)
            else:
                cuts = slices.transfer_slices(commands, _TRANSFER_BEATS * work.npu.bus_bytes)
                clocks = commands["run"] * commands["runs"] // work.npu.bus_bytes + commands["runs"]
            found[which].append(np.stack([np.full_like(cuts, index), np.arange(len(cuts)), cuts, clocks // cuts], 1))
    computes, loads, stores = map(np.concatenate, found)
    strata = [
        _Stratum(_COMPUTES, size, {name: 1}, work.counts[name].clocks, computes[owners == number])
        for number, (name, size) in enumerate(zip(work.names, events_j(work.events, work.npu), strict=True))
    ]
    for which, transfers in ((_LOADS, loads), (_STORES, stores)):
        moved = np.zeros(len(work.names))
        for program, own in zip(work.programs, work.owners_in(which), strict=True):
            moved += np.bincount(own, _moved_bytes(_lists(program)[which]), len(moved))
        if total := moved.sum():
            shares = dict(zip(work.names, moved / total, strict=True))
            strata.append(_Stratum(which, total * work.inference.samples, shares, 0, transfers))
    return strata


def _moved_bytes(transfers: Records) -> Ints:
    """With the commands' own."""
    return np.asarray(transfers["run"] * transfers["runs"] + TRANSFER.size)


def _draw(stratum: _Stratum, rng: np.random.Generator) -> _Team:
    """One slice from each eighth of the stratum. All are equally likely."""
    ends = stratum.commands[:, 2].cumsum()
    places = ((np.arange(_TEAM) + rng.random(_TEAM)) / _TEAM * ends[-1]).astype(np.int64)
    rows = np.searchsorted(ends, places, "right")
    drawn = [
        _Slice(execution, stratum.which, command, count - end + place, count)
        for (execution, command, count, _), end, place in zip(stratum.commands[rows], ends[rows], places, strict=True)
    ]
    return _Team(stratum, drawn, int(stratum.commands[rows, 3].max()))


def _replays(work: Workload, chosen: Sequence[_Slice]) -> Iterator[tuple[int, Replay]]:
    """Each with its place in `chosen`, in the order of the programs."""

    def computes_before(each: _Slice) -> int:
        commands = _lists(work.executions[each.execution].program)[each.which]
        return each.command if each.which == _COMPUTES else int(commands["after_computes"][: each.command + 1].max())

    ordered = sorted((each.execution, computes_before(each), place) for place, each in enumerate(chosen))
    for index, group in itertools.groupby(ordered, lambda row: row[0]):
        execution, (_, counts, places) = work.executions[index], zip(*group, strict=True)
        for count, place, (sram, arena) in zip(counts, places, slices.states(execution, work.npu, counts), strict=True):
            _, which, command, number, cuts = chosen[place]
            record = _lists(execution.program)[which][[command]]
            before = count if which == _COMPUTES and number else count - 1
            lead = alone(slices.lead_of(execution.program.computes[[before]], work.npu))
            if which == _COMPUTES:
                yield place, Replay(alone(slices.compute_slice(record, number, cuts)), lead, sram)
            else:
                record, pages = slices.transfer_slice(record, number, cuts, (execution.network, arena))
                yield place, Replay(alone(record), lead, sram, pages)


def _size(replay: Replay, work: Workload) -> float:
    program, npu = replay.program, work.npu
    if not len(computes := program.computes):
        return float(_moved_bytes(np.concatenate([program.loads, program.stores]))[0])
    if npu.serial:
        steps = simulate_computes(computes, npu, replay.sram.copy()).planes.sum(dtype=np.int64, keepdims=True)
    else:
        steps = parallel_steps(computes, npu)
    return float(events_j(compute_events(computes, steps, npu), npu)[0])


def _baseline(replayer: Replayer) -> tuple[Floats, Floats]:
    """Each net's transitions in a clock of waiting for memory, and those of any run's registers besides."""
    npu, none = replayer.npu, TRANSFER.records([])
    load = alone(TRANSFER.records([{"opcode": Opcode.LOAD, "run": 1, "runs": 1}]))
    runs = [run_of(Program(COMPUTE.records([]), none, none), npu)]
    runs += [run_of(load, npu, latency=times * _IDLE_CLOCKS) for times in (1, 2)]
    for _ in range(2):  # The first time, they clear out what other programs have left.
        run_on_gates(replayer.gates, npu, [run for run in runs for _ in range(_TEAM)])
        _, clocks, toggles, _ = replayer.gates.take()
    empty, short, long = toggles[:, : len(runs)].T.astype(np.float64)
    idle = (long - short) / (clocks[2] - clocks[1])
    return idle, (empty - idle * clocks[0]) / _TEAM


def sample(work: Workload, replayer: Replayer, ledger: Ledger, samples: int, seed: int) -> None:
    """Fill `ledger`. The layers share `samples` slices by their modelled energy, and each stratum gets at least 16.

    A slice that is longer than `SLICE_CLOCKS` counts as several.
    """
    strata, rng = _strata(work), np.random.default_rng(seed)
    computing = sum(stratum.size for stratum in strata if stratum.which == _COMPUTES)
    for stratum in strata:
        share = stratum.size / computing * (stratum.which == _COMPUTES)
        share /= max(1, stratum.commands[:, 3].mean() / SLICE_CLOCKS)
        stratum.teams = [_draw(stratum, rng) for _ in range(max(_LEAST_TEAMS, round(share * samples / _TEAM)))]
    teams = sorted((team for stratum in strata for team in stratum.teams), key=lambda team: -team.clocks)
    chosen = [each for team in teams for each in team.slices]
    for place, replay in _replays(work, chosen):
        teams[place // _TEAM].size += _size(replay, work)

    idle, overhead = _baseline(replayer)
    # Of the small memories' reads and writes, all but the tables' reads come once for each command.
    by_command = np.array([(_FETCHER in memory.path, True) for memory in replayer.gates.netlist.memories])
    inputs_each = work.inference.samples * len(work.programs) / len(work.executions)
    for first in range(0, len(teams), TEAMS):
        log.info(
            "Playing slices %d to %d of %d on the gates",
            first * _TEAM + 1,
            min(first * _TEAM + COPIES, len(chosen)),
            len(chosen),
        )
        replays = dict(_replays(work, chosen[first * _TEAM :][:COPIES]))
        tally = replayer.play([replays[place] for place in range(len(replays))])
        tariff = ledger.meter.tariff(tally.activity)
        price_j = tariff.price_j(len(idle))
        for column, team in enumerate(teams[first : first + TEAMS]):
            stratum, spent = team.stratum, tally.toggles[:, column] - idle * tally.clocks[column] - _TEAM * overhead
            scale, clocks = stratum.size / stratum.sampled, stratum.clocks * team.size / stratum.sampled
            estimate = Activity(clocks, scale * spent + idle * clocks, tally.activity.duty)
            commands = inputs_each * len(stratum.commands) / (_TEAM * len(stratum.teams))  # Each slice is one.
            accesses = np.where(by_command, commands, scale) * tally.accesses[..., column].astype(float)
            ledger.add(stratum.shares, tariff, estimate, accesses)
            team.spent_j = float(price_j @ spent)

    for stratum in strata:
        rate = sum(team.spent_j for team in stratum.teams) / stratum.sampled
        misses = [team.spent_j - rate * team.size for team in stratum.teams]
        variance_j2 = (stratum.size / stratum.sampled) ** 2 * len(misses) * float(np.var(misses, ddof=1))
        for name, share in stratum.shares.items():
            ledger.logic[name].variance_j2 += share * variance_j2
        ledger.logic[max(stratum.shares, key=stratum.shares.__getitem__)].samples += _TEAM * len(misses)
