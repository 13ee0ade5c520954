"""The constants of an NPU that its hardware, its compiler and its simulator all need. No MyHDL here."""

from __future__ import annotations

import zlib
from dataclasses import astuple, dataclass

from dexgen.codes import PLANES

ACCUMULATOR_BITS = 32
DIGIT_BITS = 7
"""A weight beyond a lane's range is several digits of this many bits, each with a sign."""
MOST_TAPS = 9
SLIDING_SIDE = 3
"""Of the depthwise windows that take the columns which they share from the window before."""
BIAS_ROWS, SCALE_ROWS = 4, 5
"""Rows of a byte for each group: the biases, lowest byte first; the multipliers likewise, and then the shifts."""
TABLE_BYTES = 256
TABLE_ROW_BYTES = 8
"""A table is loaded this many bytes a clock."""
AXI_ADDRESS_BITS = 32
READ_LATENCY = 4
"""Clocks from the edge that takes a read of the SRAM to the edge at which its data may be taken."""
WEIGHT_LATENCY = 2
"""The same for weights, which come straight from the banks."""
LISTS = ("computes", "loads", "stores")
RING_BYTES = {"computes": 2048, "loads": 1024, "stores": 1024}
"""Of each list's commands that can be fetched ahead."""
FETCH_BYTES = 128
"""A fetch ends at a multiple of this in the network, whose address is one too, and so crosses no 4 KiB boundary."""
BURST_BEATS = 32
"""A transfer's burst ends at a multiple of this many beats, if not before."""
_WIDEST_BANK_BYTES = 16


@dataclass(frozen=True)
class Npu:
    """The defaults are the default NPU's.

    Each of `groups` works on one filter, and is `lanes` wide. `planes` is how many bit planes a lane takes in a
    clock: 1 in `stream`, and all 8 in `parallel`. `tile` pixels keep their partial sums in the array.
    """

    groups: int = 64
    lanes: int = 64
    planes: int = 1
    tile: int = 22
    requantizers: int = 8
    sram_kib: int = 384
    bus: int = 128
    """Bits of data on the AXI4 manager port."""
    coding: str = "sign-magnitude"
    policies: tuple[str, ...] = ("end", "sign", "prune", "skip")

    @property
    def serial(self) -> bool:
        return self.planes == 1

    @property
    def beat(self) -> int:
        """The inputs that every group multiplies in one pass, and so the weights that it holds."""
        return self.lanes * self.planes

    @property
    def taps(self) -> int:
        """The same in a depthwise pass, where each group has inputs of its own."""
        return min(MOST_TAPS, self.beat)

    @property
    def word_bytes(self) -> int:
        """The most that the SRAM reads or writes in a clock, from any address."""
        return self.groups

    @property
    def bank_bytes(self) -> int:
        return min(_WIDEST_BANK_BYTES, self.word_bytes)

    @property
    def banks(self) -> int:
        """Enough for a word that starts anywhere to use no bank twice."""
        return 2 * self.word_bytes // self.bank_bytes

    @property
    def sram_bytes(self) -> int:
        return self.sram_kib * 1024

    @property
    def address_bits(self) -> int:
        return (self.sram_bytes - 1).bit_length()

    @property
    def bus_bytes(self) -> int:
        return self.bus // 8

    @property
    def bursts_in_flight(self) -> int:
        """Of loads, and as many of stores."""
        return 32 if self.bus >= 128 else 16

    @property
    def peak_macs_per_clock(self) -> float:
        """Of INT8 operands with all eight planes. Depthwise layers run on the same lanes."""
        return self.groups * self.beat / PLANES

    @property
    def digest(self) -> int:
        """32 bits that tie a compiled network to its design."""
        return zlib.crc32(repr(astuple(self)).encode())


@dataclass(frozen=True)
class Memory:
    """External memory, as it is simulated and compiled for. Reads and writes share its bandwidth.

    A read's first data comes `latency` clocks after its address, and a write's response half that after its last data.
    """

    bytes_per_clock: float = 12
    latency: int = 500
