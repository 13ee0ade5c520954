"""The constants of an array that its hardware, its driver and its users all need. No MyHDL here."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from dexgen.codes import MULTIPLIERS as MULTIPLIERS
from dexgen.codes import PLANES
from dexgen.codes import PRODUCT_BITS as PRODUCT_BITS
from dexgen.codes import SIGN_MAGNITUDE as SIGN_MAGNITUDE
from dexgen.codes import TWOS_COMPLEMENT as TWOS_COMPLEMENT
from dexgen.options import Choice, Integer

VALUE_BITS = 33
"""A sum of products plus a 32-bit bias, in two's complement."""
CYCLE_BITS = 4

CODING = Choice("coding", SIGN_MAGNITUDE, (SIGN_MAGNITUDE, TWOS_COMPLEMENT), "How weights are stored and added.")
FILTERS = Integer("filters", 12, 1, 64, "The most filters resident at once; each has its own accumulators.")
PIPELINE = Integer("pipeline", 0, 0, 8, "Further ranks of registers in the adder trees, for an FPGA's clock rate.")


def tile_option(default: int) -> Integer:
    return Integer("tile", default, 2, 64, "Neighbouring windows that are accumulated together.")


@dataclass(frozen=True)
class Array:
    """`planes` is how many bit planes a beat carries, 1 or all 8; `banks` is how many weights a lane stores."""

    groups: int
    lanes: int
    most_filters: int
    tile: int
    coding: str
    policies: tuple[str, ...]
    planes: int = 1
    banks: int = 1
    pipeline: int = 0

    @property
    def serial(self) -> bool:
        return self.planes == 1

    @property
    def steps(self) -> int:
        """The most beats that one window takes: its planes, or its banks."""
        return PLANES if self.serial else self.banks

    @property
    def depth(self) -> int:
        """Clocks from the edge that takes a beat to the one that writes its accumulators."""
        return 3 + self.pipeline

    @property
    def late_result(self) -> bool:
        """Whether the offset and the mode get a clock of their own, as they can if no exit waits for them."""
        return self.pipeline > 0 and not self.exits

    @property
    def latency(self) -> int:
        """Clocks from the edge that takes a window's last beat to the one that writes its results."""
        return self.depth + self.late_result

    @property
    def gated(self) -> bool:
        """Whether the groups are the ASIC's, which hold still when they can, or those in `pipeline.py`."""
        return not self.pipeline and self.coding != MULTIPLIERS

    @property
    def exits(self) -> tuple[str, ...]:
        """The policies that let an output leave before the last step."""
        return tuple(policy for policy in self.policies if policy != "skip")

    @cached_property
    def partitions(self) -> tuple[int, ...]:
        """The groups that one filter takes at each level: powers of two, and then all."""
        sizes = [2**k for k in range((self.groups - 1).bit_length()) if self.groups >> k <= self.most_filters]
        return (*sizes, self.groups)

    def filters_at(self, level: int) -> int:
        return self.groups // self.partitions[level]

    @property
    def filters(self) -> int:
        return self.filters_at(0)

    @property
    def units(self) -> list[range]:
        """The runs of groups that always serve one filter."""
        size = self.partitions[0]
        return [range(first, min(first + size, self.groups)) for first in range(0, self.groups, size)]

    def levels_of(self, index: int) -> list[int]:
        """The levels that have a filter numbered `index`."""
        return [level for level in range(len(self.partitions)) if index < self.filters_at(level)]

    def place(self, group: int, level: int) -> tuple[int, int] | None:
        """The filter that `group` serves at `level` and the slice of the input that it reads; None if it is idle."""
        index, source = divmod(group, self.partitions[level])
        return (index, source) if index < self.filters_at(level) else None

    def sources(self, group: int) -> list[int]:
        """The slices of the input that `group` reads at one level or another."""
        places = (self.place(group, level) for level in range(len(self.partitions)))
        return sorted({place[1] for place in places if place})

    @property
    def largest_word(self) -> int:
        """The most that a lane adds: a magnitude, or 128 plus a weight."""
        return 127 if self.coding == SIGN_MAGNITUDE else 255

    @property
    def plane_bits(self) -> int:
        """The width of one group's sum of one plane."""
        return (self.largest_word * self.lanes).bit_length()

    def sum_bits(self, groups: int) -> int:
        """The width of one beat's sum over that many groups. A complemented sign plane may fill its word."""
        if self.coding == MULTIPLIERS:
            return (groups * self.lanes * ((1 << PRODUCT_BITS) - 1)).bit_length()
        most = self.largest_word * self.lanes if self.serial else (2**self.planes - 1) * (2**self.plane_bits - 1)
        return (groups * most).bit_length()

    def accumulator_bits(self, index: int) -> int:
        """The width of a filter's stored sums.

        Serial: two's complement, within 128 times a beat's largest sum, as the last doubling is never stored.
        Parallel: unsigned, all the banks' sums and as many bits of the offset.
        """
        beat = self.sum_bits(self.partitions[self.levels_of(index)[-1]])
        if self.serial:
            return min(VALUE_BITS - 1, beat + PLANES)
        return min(VALUE_BITS, beat + (self.banks - 1).bit_length() + 1)

    @property
    def offsets(self) -> int:
        """How many offsets a filter has: one for each plane at which an output can leave."""
        return PLANES if self.exits else 1
