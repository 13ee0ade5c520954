"""The one call that the simulator, the RTL and the gates all answer: run a program from memory, up to the interrupt."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.timing.profile import Profile
from dexgen.npu.registers import Error
from dexgen.npu.shape import Memory, Npu


class Entry(NamedTuple):
    """The registers of these names: the offset of the commands in the network, and the length of each list."""

    program: int
    computes: int
    loads: int
    stores: int


@dataclass(frozen=True)
class Outcome:
    """`counters` has each of `registers.COUNTERS`. After an error, they and the arena may be anything."""

    arena: bytes
    error: Error
    counters: dict[str, int]
    profile: Profile | None = field(default=None, kw_only=True)
    """Only the model has one."""
    planes: NDArray[np.uint8] | None = field(default=None, kw_only=True)
    """That each beat took. Only the model has them."""


class Device(ABC):
    """An NPU with its external memory. Both regions start at a multiple of 4 KiB."""

    def __init__(self, npu: Npu, memory: Memory) -> None:
        self.npu, self.memory = npu, memory

    @abstractmethod
    def run(self, network: bytes, entry: Entry, arena: bytes) -> Outcome:
        """Put `network` and `arena` in memory, write the registers, start, and wait for the interrupt.

        Nothing may be assumed of the SRAM's content at the start.
        """
