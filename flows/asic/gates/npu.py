"""An NPU's netlist with its memories, under the same harness as its RTL."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.asic.gates import kernel
from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.logic import INPUTS, OUT
from dexgen.flows.asic.gates.memories import clock_memories, memories_of
from dexgen.flows.asic.gates.netlist import CLOCK, FlatNetlist, Nets
from dexgen.flows.asic.gates.simulator import activity_of, circuit_of, no_counts
from dexgen.verify.npu.library import Players, pins_type
from dexgen.verify.npu.players import ScriptPlayer
from dexgen.verify.npu.script import Recording, Script


class Tally(NamedTuple):
    """What the gates did: in all, and with a last axis for the teams of eight neighbouring copies."""

    activity: Activity
    clocks: kernel.Integers
    toggles: NDArray[np.uint32]
    accesses: kernel.Integers
    """The reads and the writes of each of the netlist's `memories`."""


class NpuGates(ScriptPlayer):
    """Sixty-four copies of a netlist, two-valued and without delays. Storage and memories power up at random.

    `activity` and `accesses` are of all that has been played since the last `take`, each script from its reset to its
    end. Storage and `memories` carry over from one `play` to the next.
    """

    copies = kernel.COPIES

    def __init__(self, netlist: FlatNetlist, seed: int = 0) -> None:
        self.netlist, self._circuit = netlist, circuit_of(netlist, seed)
        self.memories = memories_of(netlist, np.random.default_rng(seed))
        self._counts, self._clocks = no_counts(netlist.nets), np.zeros(kernel.TEAMS, np.int64)
        self._inputs = self._bits({name: nets for name, nets in netlist.inputs.items() if name != CLOCK})
        self._outputs = self._bits(netlist.outputs)
        self._to_outputs = _cone(self._circuit, self._outputs[:, 0])

    @property
    def activity(self) -> Activity:
        return activity_of(self._counts, int(self._clocks.sum()))

    @property
    def accesses(self) -> tuple[Counter[str], Counter[str]]:
        """The reads and the writes of each type of macro."""
        reads, writes = Counter[str](), Counter[str]()
        counted = self.memories.accesses.sum(axis=-1).tolist()
        for memory, (read, written) in zip(self.netlist.memories, counted, strict=True):
            reads[memory.kind] += read
            writes[memory.kind] += written
        return reads, writes

    def take(self) -> Tally:
        """All that has been counted. Counting starts afresh."""
        tally = Tally(self.activity, self._clocks, self._counts.toggles, self.memories.accesses.copy())
        self._counts, self._clocks = no_counts(self.netlist.nets), np.zeros_like(self._clocks)
        self.memories.accesses[:] = 0
        return tally

    def play(self, scripts: Sequence[Script], watch: Callable[[int], None] | None = None) -> list[Recording]:
        """`watch` is told the clock every few clocks, when it may `take`."""
        together = (scripts[first : first + self.copies] for first in range(0, len(scripts), self.copies))
        return [recording for some in together for recording in self._play(some, watch)]

    def _play(self, scripts: Sequence[Script], watch: Callable[[int], None] | None) -> list[Recording]:
        circuit, players = self._circuit, Players(self.netlist.ports, scripts)
        pins, playing, clock = players.pins.view(np.uint8).reshape(len(scripts), -1), 2 ** len(scripts) - 1, 0
        try:
            while playing:
                # No output depends on an input within a clock, so they are known before the inputs are chosen.
                clock_memories(circuit, self.memories, np.uint64(playing))
                kernel.sample(circuit, self._to_outputs, self._outputs, pins)
                playing, clock = players.step(), clock + 1
                is_due = not playing or clock % kernel.BURST == 0
                kernel.drive(circuit, self._inputs, pins, self._counts, np.uint64(playing), is_due)
                self._clocks += [team.bit_count() for team in playing.to_bytes(kernel.TEAMS, "little")]
                if watch and is_due:
                    watch(clock)
        finally:
            recordings = players.close()
        return recordings

    def _bits(self, ports: dict[str, Nets]) -> kernel.Slots:
        """Rows of a net, and its bit in a record of pins."""
        fields = pins_type(self.netlist.ports).fields
        assert fields is not None
        rows = [(net, 8 * fields[name][1] + bit) for name, nets in ports.items() for bit, net in enumerate(nets)]
        return np.array(rows, np.uint32)


def _cone(circuit: kernel.Circuit, nets: kernel.Slots) -> kernel.Slots:
    """The lookups of the high half on which `nets` depend."""
    wanted, count = np.zeros(len(circuit.values), np.bool_), 0
    wanted[nets] = True
    while count < (count := int(wanted.sum())):
        wanted[circuit.high[wanted[circuit.high[:, OUT]], INPUTS]] = True
    return circuit.high[wanted[circuit.high[:, OUT]]]
