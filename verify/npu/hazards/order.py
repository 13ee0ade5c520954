"""What the waits promise: which commands have certainly finished when another starts."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.commands import Program

LISTS = ("compute", "load", "store")
_WAITS = ["after_computes", "after_loads", "after_stores"]


class DeadlockError(Exception):
    """Some commands can never start."""


def ordered(program: Program) -> NDArray[np.int64]:
    """The commands in an order that their waits allow, with loads as early and stores as late as they can be.

    A row has the list and the index; how many of each list have finished when the command starts, by its own waits,
    those of the commands that it waits for, and those of the one before it; and the same for when it reads constants.
    Raises `DeadlockError`.
    """
    waits = [commands[_WAITS].tolist() for commands in (program.computes, program.loads, program.stores)]
    known: list[list[tuple[int, ...]]] = [[(0, 0, 0)] for _ in LISTS]
    """For each list and count, what held when the last of that many started."""
    rows = []

    def can_start(which: int) -> bool:
        if (index := len(known[which]) - 1) == len(waits[which]):
            return False
        computes, loads, stores = waits[which][index]
        return bool(computes < len(known[0]) and loads < len(known[1]) and stores < len(known[2]))

    while (which := next(filter(can_start, (1, 0, 2)), None)) is not None:
        index = len(known[which]) - 1
        computes, loads, stores = own = waits[which][index]
        early = tuple(map(max, known[which][index], known[1][loads], (0, loads, 0)))
        known[which].append(tuple(map(max, early, own, known[0][computes], known[2][stores])))
        rows.append((which, index, *known[which][-1], *early))
    if stuck := [
        f"{name} {len(k) - 1}" for name, k, own in zip(LISTS, known, waits, strict=True) if len(k) <= len(own)
    ]:
        raise DeadlockError(f"{' and '.join(stuck)} would wait for ever")
    return np.array(rows, np.int64).reshape(-1, 8)
