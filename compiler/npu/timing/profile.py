"""What one run of a program took, in all and command by command."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.registers import COUNTERS

Ints = NDArray[np.int64]
T = TypeVar("T")


class Lists(NamedTuple, Generic[T]):
    """Something for each of a program's three lists."""

    computes: T
    loads: T
    stores: T


class Counts(NamedTuple):
    """First the hardware's counters, as `registers.COUNTERS` defines them, and then what only the model counts."""

    clocks: int = 0
    array_clocks: int = 0
    stall_transfers: int = 0
    stall_weights: int = 0
    stall_inputs: int = 0
    stall_outputs: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    sram_bytes_read: int = 0
    sram_bytes_written: int = 0
    bank_reads: int = 0
    """Each bank of the SRAM that a read enables counts once."""
    bank_writes: int = 0

    @classmethod
    def of(cls, row: Ints) -> Counts:
        return cls(*row.tolist())

    @property
    def external_bytes(self) -> int:
        return self.bytes_read + self.bytes_written

    @property
    def counters(self) -> dict[str, int]:
        """Those that the hardware has."""
        return {name: getattr(self, name) for name in COUNTERS}


@dataclass(frozen=True, eq=False)
class Profile:
    """Times are clocks from `start`."""

    starts: Lists[Ints]
    """When each command's waits were met, and its unit took it."""
    ends: Lists[Ints]
    """When it counted as finished."""
    shares: Lists[Ints]
    """A row of `Counts` for each command, and together they make the total.

    A command has the bytes that it moves and is made of. A compute has the clocks from the end of the one before to
    its own, and the command that ends last has the rest.
    """

    @property
    def total(self) -> Counts:
        return Counts.of(np.concatenate(self.shares).sum(axis=0))

    @property
    def clocks(self) -> int:
        return self.total.clocks

    @property
    def counters(self) -> dict[str, int]:
        return self.total.counters
