"""The codes for modes and exit reasons, which are the same at every engine's ports and in Python."""

from __future__ import annotations

import enum
from typing import Literal

Mode = Literal["linear", "relu", "sign"]
MODES: tuple[Mode, ...] = ("linear", "relu", "sign")
LINEAR, RELU, SIGN = range(len(MODES))
MODE_BITS = 2
EXIT_BITS = 3
PLANES = 8
MAX_WEIGHT = 127
SIGN_MAGNITUDE, TWOS_COMPLEMENT = "sign-magnitude", "twos-complement"
MULTIPLIERS = "multipliers"
"""A coding for `parallel` alone: two's complement, multiplied whole, which an FPGA does in its DSP blocks."""
PRODUCT_BITS = 16
MULTIPLIER_BITS, SHIFT_BITS = 30, 6
"""Of a filter's scale, in a requantizer."""
LEVEL_BITS = 9
"""A zero point or a limit of the output: signed, so that it covers both int8 and uint8."""


class Exit(enum.IntEnum):
    """Why a transaction ended."""

    FULL = 0
    END = 1
    SIGN = 2
    PRUNE = 3
    SKIP = 4
