"""From accumulators to a layer's output tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import MULTIPLIER_BITS
from dexgen.compiler.quantization import Limits, Quantization
from dexgen.compiler.scales import Scales

MAX_SHIFT = 62
ACCUMULATOR_BITS = 32
"""Of the magnitude, so that an accumulator times a multiplier, with its rounding, fits int64."""


@dataclass(frozen=True)
class Requantization(Scales):
    """Scales chosen for a layer. `low` and `high` include any ReLU or Clip."""

    @property
    def ratio(self) -> NDArray[np.float64]:
        """Each filter's output steps per accumulator step."""
        return np.asarray(np.ldexp(self.multiplier.astype(np.float64), -self.shift))

    @classmethod
    def of(
        cls, ratio: NDArray[np.float64], zero_point: int, low: int, high: int, dtype: np.dtype[Any]
    ) -> Requantization:
        """For `ratio` output steps per accumulator step."""
        ratio = ratio.clip(2.0**-40, 2.0**20)  # beyond these, every output is zero or saturated already
        shift = np.minimum(MULTIPLIER_BITS - np.frexp(ratio)[1].astype(np.int64), MAX_SHIFT)
        multiplier = np.minimum(np.rint(np.ldexp(ratio, shift)).astype(np.int64), 2**MULTIPLIER_BITS - 1)
        return cls(multiplier, shift, zero_point, low, high, dtype)

    @classmethod
    def to(cls, output: Quantization, step: float | NDArray[np.float64], limits: Limits) -> Requantization:
        """For sums of which 1 has the real value `step`, held within real `limits`."""
        return cls.of(np.atleast_1d(step) / output.scale, output.zero_point, *output.levels(limits), output.dtype)


@dataclass(frozen=True)
class Unrounded:
    """An output that is not quantized: floats at a `scale` for each filter, or with none the integers."""

    dtype: np.dtype[Any]
    scale: NDArray[np.float64] | None = None

    def __call__(self, accumulators: NDArray[np.int64]) -> NDArray[Any]:
        return (accumulators if self.scale is None else accumulators * self.scale).astype(self.dtype)
