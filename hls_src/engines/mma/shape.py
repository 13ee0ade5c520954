"""The constants of an MMA accelerator that its hardware, its driver and its users all need."""

from __future__ import annotations

from dataclasses import dataclass

from dexgen.codes import PLANES
from dexgen.design import Design
from dexgen.widths import ceil_log2

ONLINE_DELAY = 2
"""Of an MMA unit, and of an online adder."""
TREE_RANKS = 2
"""Ranks of registers inside a unit's adder tree."""
UNIT_CLOCKS = TREE_RANKS + 4
"""From a plane to its digit: the lanes, the tree, the plane sum, the residual and the OGF."""
VALUE_BITS = 33
"""A 32-bit bias and a sum of products. The descriptor's bias is as wide, to hold the offset of signed inputs."""
_DELIVERY_CLOCKS = 3  # The digits' value, that plus the bias, and the result.


@dataclass(frozen=True)
class Shape:
    taps: int
    lanes: int
    blocks: int = 1

    @classmethod
    def of(cls, design: Design) -> Shape:
        return cls(design.groups, design.lanes, design.integer("blocks"))

    @property
    def unit_digits(self) -> int:
        """The paper's p_out."""
        return 2 * PLANES + ceil_log2(self.lanes)

    @property
    def levels(self) -> int:
        """Of the tree of online adders. Each gives the sum one more leading digit."""
        return ceil_log2(self.taps)

    @property
    def digits(self) -> int:
        """Of a block's result. One leaves on every clock, so these are also the clocks from launch to launch."""
        return self.unit_digits + self.levels

    @property
    def latency(self) -> int:
        """Clocks from the one that takes a transaction's first plane to the one that offers its result."""
        return UNIT_CLOCKS + ONLINE_DELAY * self.levels + self.digits - 1 + _DELIVERY_CLOCKS

    @property
    def pass_cycles(self) -> int:
        """The first factor of the paper's relation (2)."""
        return ONLINE_DELAY + self.unit_digits + ceil_log2(self.lanes)
