"""What a processor and a memory do around an NPU, as a list of operations that every simulator can play."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

OPERANDS = ("code", "a", "b", "c", "d")
RECORDED = ("value", "response", "clock", "irq", "quiet", "beats_read", "bytes_written")
"""As an operation ends: the last access's word and response, the clock, `irq`, whether nothing is in flight on the
memory's bus, and what has moved there so far."""
ROW = np.dtype([(name, "<i8") for name in (*OPERANDS, *RECORDED)])
_COUNT_BYTES = 8


class Code(enum.IntEnum):
    """With operands a, b, c and d. `harness/player.h` and `bench.py` carry them out."""

    UNMAP = 0
    """Take all regions out of memory."""
    MAP = 1
    """Put c bytes, from offset b of the script's contents, at address a. They may be written if d."""
    TIMING = 2
    """Memory has a latency of a, and moves b / c bytes a clock."""
    STALLS = 3
    """From seed a, every channel stalls on b percent of the clocks."""
    FAULTS = 4
    """Memory answers a read of address a, and a write of address b, with an error. -1 is none."""
    WRITE = 5
    """Write b to the register at a, with the strobes c."""
    READ = 6
    """Read the register at a."""
    POLL = 7
    """Read it until the bits b are low. It is a breach if that takes c clocks."""
    WAIT = 8
    """Let a clocks pass. If b, wait instead until `irq` is high, and it is a breach if that takes them all."""
    RESET = 9
    """Hold `rst` high for a clocks. The memory's bus is reset too."""


class Script:
    """It begins with a reset."""

    def __init__(self) -> None:
        self._rows: list[tuple[int, ...]] = []
        self._contents = bytearray()
        self.add(Code.RESET, 2)

    def add(self, code: Code, *operands: int) -> int:
        """Returns the operation's index among a `Recording`'s rows."""
        self._rows.append((code, *operands, *[0] * (len(OPERANDS) - 1 - len(operands)), *[-1] * len(RECORDED)))
        return len(self._rows) - 1

    def map(self, address: int, content: bytes, writable: bool) -> slice:
        """Returns where the region is among a `Recording`'s contents."""
        start = len(self._contents)
        self._contents += content
        self.add(Code.MAP, address, start, len(content), writable)
        return slice(start, len(self._contents))

    def encode(self) -> bytes:
        return len(self._rows).to_bytes(_COUNT_BYTES, "little") + np.array(self._rows, ROW).tobytes() + self._contents


@dataclass(frozen=True)
class Recording:
    """A script once it has been played, up to the first `breach` of a protocol. Rows after that record -1."""

    rows: NDArray[np.void]
    contents: NDArray[np.uint8]
    breach: str = ""

    @classmethod
    def of(cls, encoded: Any, breach: str = "") -> Recording:
        """A view of an encoded script, in any buffer."""
        rows = np.frombuffer(encoded, ROW, int(np.frombuffer(encoded, "<i8", 1)[0]), _COUNT_BYTES)
        return cls(rows, np.frombuffer(encoded, np.uint8)[_COUNT_BYTES + rows.nbytes :], breach)

    @property
    def clocks(self) -> int:
        return int(self.rows["clock"].max())
