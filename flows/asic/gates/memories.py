"""A netlist's memory macros, which have no cells: each copy has its own words, and they start random."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.asic.gates.kernel import COPIES, TEAMS, Circuit, Integers, Slots, Words, compiled
from dexgen.flows.asic.gates.netlist import FlatNetlist

_CONTROLS = ("enable", "write", "read")
_BUSES = ("address", "read_address", "d", "mask", "q")
_ENABLE, _WRITE, _READ, _ADDRESS, _READ_ADDRESS, _D, _MASK, _Q, _END = range(9)
_FIRST, _WORDS, _MASK_BITS, _HAS_TWO_PORTS = range(9, 13)
_ALL, _ONE = ~np.uint64(0), np.uint64(1)


class Memories(NamedTuple):
    table: Integers
    """A row for each: where the pins of each role start in `nets`, and then the other columns above."""
    nets: Slots
    inverted: Words
    """All ones for a pin that is active low."""
    bits: Words
    """Word after word of each memory, a copy in each bit."""
    accesses: Integers
    """The reads and the writes of each, over the counted copies of each team."""

    def places(self, index: int) -> Integers:
        """Where in `bits` each bit of each word of one memory is."""
        row = self.table[index]
        return np.asarray(row[_FIRST] + np.arange(row[_WORDS] * (row[_END] - row[_Q])).reshape(row[_WORDS], -1))


def memories_of(netlist: FlatNetlist, rng: np.random.Generator) -> Memories:
    table, nets, inverted, size = [], list[int](), list[bool](), 0
    for _, macro, pins, *_ in netlist.memories:
        starts = []
        for role in (*_CONTROLS, *_BUSES):
            own = pins[macro.pins[role]].tolist() if role in macro.pins else [1] * (role in _CONTROLS)
            starts.append(len(nets))
            nets += own
            inverted += [role in macro.pins and role in macro.active_low] * len(own)
        table.append((*starts, len(nets), size, macro.words, macro.mask_bits, "read_address" in macro.pins))
        size += macro.words * macro.width
    return Memories(
        np.array(table, np.int64).reshape(-1, _HAS_TWO_PORTS + 1),
        np.array(nets, np.uint32),
        np.array(inverted, np.uint64) * _ALL,
        rng.integers(0, 2**64, size, np.uint64),
        np.zeros((len(table), 2, TEAMS), np.int64),
    )


@compiled
def _word(pins: Words, row: Integers, role: int, copy: np.uint64) -> int:
    """Where the word starts that a copy's address chooses, or -1 if there is none."""
    address = np.int64(0)
    for bit in range(row[role + 1] - row[role]):
        address |= np.int64(pins[row[role] + bit] >> copy & _ONE) << bit
    return int(row[_FIRST] + address * (row[_END] - row[_Q])) if address < row[_WORDS] else -1


@compiled
def clock_memories(circuit: Circuit, memories: Memories, counted: np.uint64) -> None:
    """A rising edge, for the copies in `counted`. It comes before the cells' own."""
    values, (table, nets, inverted, bits, accesses) = circuit.values, memories
    pins: NDArray[np.uint64] = values[nets] ^ inverted
    for index, row in enumerate(table):
        writes = pins[row[_ENABLE]] & pins[row[_WRITE]] & counted
        reads = pins[row[_READ]] & counted
        if not row[_HAS_TWO_PORTS]:
            reads &= pins[row[_ENABLE]] & ~pins[row[_WRITE]]
        for number in range(COPIES if reads | writes else 0):
            copy, width = np.uint64(number), row[_END] - row[_Q]
            mine, team = _ONE << copy, number // (COPIES // TEAMS)
            if reads & mine:
                accesses[index, 0, team] += 1
                word = _word(pins, row, _READ_ADDRESS if row[_HAS_TWO_PORTS] else _ADDRESS, copy)
                for bit in range(width if word >= 0 else 0):
                    net = nets[row[_Q] + bit]
                    values[net] ^= (values[net] ^ bits[word + bit]) & mine
            if writes & mine:
                accesses[index, 1, team] += 1
                word = _word(pins, row, _ADDRESS, copy)
                for bit in range(width if word >= 0 else 0):
                    chosen = mine & (pins[row[_MASK] + bit // row[_MASK_BITS]] if row[_MASK_BITS] else _ALL)
                    bits[word + bit] ^= (bits[word + bit] ^ pins[row[_D] + bit]) & chosen
