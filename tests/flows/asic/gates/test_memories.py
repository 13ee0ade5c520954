"""Macros in the gate simulator, against plain arrays."""

from types import SimpleNamespace

import numpy as np
import pytest

from dexgen.flows.asic.gates.kernel import COPIES, Circuit
from dexgen.flows.asic.gates.memories import clock_memories, memories_of
from dexgen.flows.asic.gates.netlist import PlacedMacro
from dexgen.flows.asic.macros import Macro

WIDTHS = {"enable": 1, "write": 1, "address": 2, "d": 4, "mask": 2, "q": 4}


@pytest.mark.parametrize("more", [{}, {"read": 1, "read_address": 2}], ids=["1rw", "1r1w"])
def test_each_copy_has_a_memory_of_its_own(more):
    widths, rng, copies = WIDTHS | more, np.random.default_rng(0), np.arange(COPIES, dtype=np.uint64)
    macro = Macro("m", 4, 4, {role: role for role in widths}, widths, 0, active_low=frozenset({"write", "mask"}))
    pins = dict(zip(widths, np.split(2 + np.arange(sum(widths.values())), np.cumsum([*widths.values()])), strict=False))
    memories = memories_of(SimpleNamespace(memories=[PlacedMacro("m", macro, pins, "u")]), rng)
    memories.bits[:] = 0
    values, lookups = np.zeros(32, np.uint64), np.zeros((0, 5), np.uint32)
    values[1] = ~np.uint64(0)
    circuit = Circuit(values, 16, lookups, lookups, np.zeros(0, np.uint32), np.zeros((256, 8), np.uint64))

    def words(role):
        return (1 << np.arange(widths[role])) @ (values[pins[role], None] >> copies & 1).astype(int)

    cells, q, accesses = np.zeros((COPIES, 4), int), np.zeros(COPIES, int), np.zeros(2, int)
    for _ in range(40):
        for role in widths.keys() - {"q"}:
            values[pins[role]] = rng.integers(2**64, size=widths[role], dtype=np.uint64)
        writes = words("enable") > words("write")
        reads = words("read") > 0 if more else words("enable") & words("write") > 0
        q = np.where(reads, cells[copies, words("read_address" if more else "address")], q)
        mask = np.array([15, 12, 3, 0])[words("mask")] * writes
        cells[copies, words("address")] = cells[copies, words("address")] & ~mask | words("d") & mask
        accesses += reads.sum(), writes.sum()
        clock_memories(circuit, memories, ~np.uint64(0))
        assert words("q").tolist() == q.tolist()
    assert q.any() and memories.accesses.sum(axis=-1).tolist() == [accesses.tolist()]
