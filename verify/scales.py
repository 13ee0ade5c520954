"""The integers that take a layer's accumulators to its 8-bit output, on the host and in a shell alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scales:
    """A result is `clip(round(a * multiplier / 2**shift) + zero_point, low, high)`, with ties to even.

    There is a multiplier, under 2**30, and a shift for each filter. `dtype` is int8 or uint8.
    """

    multiplier: NDArray[np.int64]
    shift: NDArray[np.int64]
    zero_point: int
    low: int
    high: int
    dtype: np.dtype[Any]
