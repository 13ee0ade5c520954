"""The integers of one stage: how its inputs are read, and how its sums become bytes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import MODES
from dexgen.compiler.npu.lowering.values import SAME
from dexgen.compiler.npu.stages import Filters
from dexgen.compiler.operators.base import Unsupported
from dexgen.compiler.products import activate
from dexgen.compiler.scales import Scales
from dexgen.npu.shape import ACCUMULATOR_BITS

Ints = NDArray[np.int64]
BYTES = Scales(np.array([1]), np.array([0]), 0, 0, 255, np.dtype(np.uint8))
"""Leaves a sum from 0 to 255 as it is."""
_LARGEST_SUM = (1 << ACCUMULATOR_BITS - 1) - 1


def reading(dtype: np.dtype[Any], zero_point: int, flipped: bool = False) -> tuple[dict[str, int], int]:
    """The settings that read a tensor, which is stored with its top bits `flipped` or not, and the zero point left.

    With its top bit flipped, int8 about -128 is uint8 about 0, which has empty planes. So is uint8 about 128 int8.
    """
    recoded = abs(zero_point) == 128
    settings = {"flip": int(recoded != flipped), "is_signed": int((dtype == np.int8) != recoded)}
    return {**settings, "pad": (zero_point ^ 128 * flipped) & 255}, 0 if recoded else zero_point


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """`bias` is for inputs as `settings` read them. Without `scales` the results are raw."""

    bias: Ints
    scales: Scales | None
    table: bytes = SAME
    own: Mapping[str, int] = field(default_factory=dict)

    @property
    def result_bytes(self) -> int:
        return 1 if self.scales else 4

    @property
    def settings(self) -> dict[str, int]:
        if not (scales := self.scales):
            return {**self.own, "raw": 1}
        return {**self.own, "zero_point": int(scales.zero_point), "low": int(scales.low), "high": int(scales.high)}

    def _of_each(self, values: Ints, chosen: NDArray[np.intp]) -> Ints:
        return np.asarray(np.broadcast_to(values, self.bias.shape)[chosen])

    def reordered(self, chosen: NDArray[np.intp]) -> Arithmetic:
        scales = self.scales and replace(
            self.scales,
            multiplier=self._of_each(self.scales.multiplier, chosen),
            shift=self._of_each(self.scales.shift, chosen),
        )
        return replace(self, bias=self.bias[chosen], scales=scales)

    def filters(self, weights: NDArray[Any], chosen: NDArray[np.intp]) -> Filters:
        """The filters numbered `chosen`, with a row of `weights` each."""
        own = self.reordered(chosen)
        if not own.scales:
            return Filters(weights, own.bias)
        return Filters(
            weights, own.bias, own.scales.multiplier, own.scales.shift, None if self.table == SAME else self.table
        )

    def fitted(self, weights: NDArray[Any]) -> tuple[Arithmetic, NDArray[Any]]:
        """With `weights` (filters, fan-in), such that every sum fits the accumulators.

        A filter whose sums may not fit, but whose output is always the same, becomes that constant. Raises
        `Unsupported` for any other.
        """
        reach = 255 * np.abs(weights).sum(axis=1, dtype=np.int64)
        if not (over := np.abs(self.bias) + reach > _LARGEST_SUM).any():
            return self, weights
        ends = activate(np.stack([self.bias - reach, self.bias + reach]), MODES[self.own.get("mode", 0)])
        least, greatest = self.scales(ends).astype(np.int64) if self.scales else ends
        if (least != greatest)[over].any() or np.abs(least[over]).max() > _LARGEST_SUM:
            raise Unsupported(f"its sums may pass the NPU's {ACCUMULATOR_BITS} bits")
        scales = self.scales and replace(
            self.scales,
            multiplier=np.where(over, 1, self.scales.multiplier),
            shift=np.where(over, 0, self.scales.shift),
        )
        bias = np.where(over, least - (scales.zero_point if scales else 0), self.bias)
        return replace(self, bias=bias, scales=scales), np.where(over[:, None], 0, weights)
