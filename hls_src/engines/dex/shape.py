"""The constants of a DEX processing element that its hardware, its driver and its users all need."""

from __future__ import annotations

from dataclasses import dataclass

from dexgen.codes import PLANES
from dexgen.widths import ceil_log2

ONLINE_DELAY = 2
"""The paper's `cycles` are the digits produced plus this."""
EXTRA_CLOCKS = 2
"""Clocks of a transaction beyond its `cycles`: the launch, and one pipeline register."""
GAMMA = 127
"""The multiplier of every bias lane but the first, whose own is in the descriptor."""
LEVEL_BITS = 5
BIAS_BITS = 32


@dataclass(frozen=True)
class Shape:
    groups: int
    lanes: int

    def digits(self, active_groups: int) -> int:
        """D, the digits of a full transaction."""
        return 2 * PLANES + ceil_log2(self.lanes) + ceil_log2(active_groups)

    @property
    def residual_bits(self) -> int:
        """The bits that stage 1 holds back: the paper's 7 with over 32 lanes, and fewer below.

        Digits are chosen without what the groups hold back, so a late 0 must be made up by the digits after
        it. With M lanes they can do that only if a residual stays under 2.98 * M: docs/dex.md has the sum.
        """
        return min(PLANES - 1, ceil_log2(self.lanes) + 1)

    @property
    def value_bits(self) -> int:
        """Two's complement width of a sum of products plus a 32-bit bias."""
        return max(self.digits(self.groups), BIAS_BITS) + 1
