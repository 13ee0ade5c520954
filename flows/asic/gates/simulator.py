"""Plays programs on a netlist and counts its transitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.asic.gates import kernel
from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.harness import Harness
from dexgen.flows.asic.gates.logic import OUT, lower
from dexgen.flows.asic.gates.netlist import CLOCK, FlatNetlist
from dexgen.flows.asic.gates.schedule import schedule
from dexgen.verify.program import Player, Program, Trace
from dexgen.verify.sim.channels import Misbehaved

RESET = "rst"
RESET_CLOCKS = 4
_ALL = np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Run:
    """What some programs did: their traces, the activity of all together, and (nets, teams) transitions."""

    traces: list[Trace]
    activity: Activity
    team_toggles: NDArray[np.uint32]


class GateSimulator(Player):
    """Sixty-four copies of a netlist, two-valued and without delays.

    Storage powers up at random, so a design that needs more than its reset gives wrong results.
    What reset does not clear, such as weights, carries over from one program to the next.
    """

    copies = kernel.COPIES

    def __init__(self, netlist: FlatNetlist, seed: int = 0) -> None:
        self.netlist = netlist
        self._circuit = circuit_of(netlist, seed)
        self._harness = Harness(netlist)
        self._circuit.values[self._harness.always_ready] = _ALL

    def play_together(self, programs: Sequence[Program]) -> list[Trace]:
        return self.run(programs).traces

    def run(self, programs: Sequence[Program]) -> Run:
        """Reset, then play up to 64 programs side by side. Each is counted until it ends."""
        ports, script = self._harness.ports, self._harness.script(programs)
        self._drive(RESET, _ALL)
        self.idle(RESET_CLOCKS)
        self._drive(RESET, np.uint64(0))

        counts, copies = no_counts(self.netlist.nets), script.copies
        room = kernel.BURST * len(programs) * len(ports.channels)
        seen = kernel.Seen(np.zeros((room, 3), np.int64), np.zeros((room, self._harness.output_bytes), np.uint8))
        tags, data, done = [], [], False
        while not done:
            count, done = kernel.play(self._circuit, ports, script, counts, seen)
            tags.append(seen.tags[:count].copy())
            data.append(seen.data[:count].copy())
            for copy in copies[copies[:, kernel.QUIET] > copies[:, kernel.PATIENCE]]:
                raise Misbehaved(
                    f"the gates of {self.netlist.top} moved no beat for {copy[kernel.QUIET]} clocks, "
                    f"with {max(copy[kernel.OWED], 0)} results still to come"
                )
        if (extra := -copies[:, kernel.OWED].min()) > 0:
            raise Misbehaved(f"the gates of {self.netlist.top} gave {extra} results too many")
        clocks = copies[:, kernel.CLOCKS]
        traces = self._harness.traces(kernel.Seen(np.concatenate(tags), np.concatenate(data)), clocks.tolist())
        return Run(traces, activity_of(counts, int(clocks.sum())), counts.toggles)

    def idle(self, clocks: int) -> Activity:
        """Let the clock run with no beat on offer. The activity is that of the first copy."""
        counts = no_counts(self.netlist.nets)
        self._circuit.values[self._harness.offers] = 0
        kernel.idle(self._circuit, counts, clocks)
        return activity_of(counts, clocks)

    @contextmanager
    def rewound(self) -> Iterator[None]:
        """Undo whatever is played inside the block."""
        values, offered = self._circuit.values, self._harness.ports.offered
        saved = values.copy(), offered.copy()
        yield
        values[:], offered[:] = saved

    def _drive(self, port: str, word: np.uint64) -> None:
        self._circuit.values[self.netlist.inputs[port]] = word


def circuit_of(netlist: FlatNetlist, seed: int) -> kernel.Circuit:
    """With its inputs low, and all else at random."""
    logic = lower(netlist)
    halves = schedule(logic, int(netlist.inputs[CLOCK][0]))
    values = np.random.default_rng(seed).integers(0, 2**64, logic.slots, np.uint64)
    values[[0, 1]] = 0, _ALL
    for nets in netlist.inputs.values():
        values[nets] = 0
    values[logic.kept : 2 * logic.kept] = values[: logic.kept]
    low = halves.low.astype(np.uint32)
    low_slots = low[low[:, OUT] < logic.kept, OUT]
    return kernel.Circuit(values, logic.kept, halves.high.astype(np.uint32), low, low_slots, _terms())


def no_counts(nets: int) -> kernel.Counts:
    return kernel.Counts(
        np.zeros(nets, np.uint64), np.zeros((nets, kernel.TEAMS), np.uint32), np.zeros(nets, np.uint64)
    )


def activity_of(counts: kernel.Counts, clocks: int) -> Activity:
    return Activity(clocks, counts.toggles.sum(axis=1, dtype=np.float64), counts.high / max(2 * clocks, 1))


def _terms() -> kernel.Words:
    """The coefficient of a product of inputs is the parity of the table's rows that use no others."""
    tables = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    within = np.array([[row & product == row for product in range(8)] for row in range(8)], np.uint8)
    return (tables @ within % 2).astype(np.uint64) * _ALL
