"""Resizing, to the nearest value or by linear interpolation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.operators.arithmetic import Requantizing
from dexgen.compiler.operators.base import Stage, Unsupported
from dexgen.compiler.quantization import Limits, Quantization
from dexgen.compiler.requantization import Requantization
from dexgen.compiler.scales import round_off

POSITION_BITS = 11
"""At most, of a position's fraction. Its rounding moves a value by under 1/16 of an input step along each axis.

With two axes, a sum then fits the NPU's 32 bits.
"""
SUM_BITS = 24
"""At most, of the sum's fraction. Only a third interpolated axis reaches it."""
_NARROW_SUM_BITS = 7  # Such a sum fits int16, and is rounded by a table.
_FINEST_OUTPUT = 4


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where each output along `axis` lies in the input, in units of 2**-`bits` of an index."""

    axis: int
    positions: NDArray[np.int64]
    bits: int


@dataclass(frozen=True, eq=False)
class Resize(Requantizing):
    """The sum is `x - zero_point`, interpolated along one axis after another, with integer weights."""

    zero_point: int
    samplings: tuple[Sampling, ...]

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        narrow = sum(sampling.bits for sampling in self.samplings) <= _NARROW_SUM_BITS
        sums: NDArray[Any] = inputs[0].astype(np.int16 if narrow else np.int64) - self.zero_point
        bits = 0
        for sampling in self.samplings:
            axis, (first, fraction) = sampling.axis, np.divmod(sampling.positions, 1 << sampling.bits)
            near = sums.take(first, axis)
            if sampling.bits:
                weight = fraction.astype(sums.dtype).reshape(-1, *[1] * (sums.ndim - 1 - axis))
                near *= (1 << sampling.bits) - weight
                near += sums.take(first + (fraction > 0), axis) * weight
            sums, bits = near, bits + sampling.bits
            if bits > SUM_BITS:
                sums, bits = round_off(sums, bits - SUM_BITS), SUM_BITS
        return self._every_narrow_sum.take(sums.view(np.uint16)) if narrow else self.requantization(sums)

    @cached_property
    def _every_narrow_sum(self) -> NDArray[Any]:
        return self.requantization(np.arange(2**16, dtype=np.uint16).view(np.int16).astype(np.int64))

    def output_shape(self, *shapes: Shape) -> Shape:
        sizes = {sampling.axis: len(sampling.positions) for sampling in self.samplings}
        return tuple(sizes.get(axis, size) for axis, size in enumerate(shapes[0]))


def check_interpolation(source: Quantization, to: Quantization) -> None:
    """Raises `Unsupported` if the rounding of positions could put an output over a step out."""
    if source.scale > _FINEST_OUTPUT * to.scale:
        raise Unsupported(f"its output's scale is over {_FINEST_OUTPUT} times finer than its input's")


def resizing(
    shape: Shape, positions: Mapping[int, NDArray[Any]], source: Quantization, to: Quantization, limits: Limits
) -> Stage:
    """A `Resize` of an input of `shape`. For some axes, `positions` has each output's place in the input."""
    samplings = []
    for axis in sorted(positions, reverse=True):  # The innermost is the slowest, so it goes while the sums are few.
        fixed = np.rint(positions[axis].clip(0, shape[axis] - 1).astype(np.float64) * 2**POSITION_BITS).astype(np.int64)
        used = int(np.bitwise_or.reduce(fixed)) | 1 << POSITION_BITS
        spare = (used & -used).bit_length() - 1
        samplings.append(Sampling(axis, fixed >> spare, POSITION_BITS - spare))
    step = source.scale / 2 ** min(sum(sampling.bits for sampling in samplings), SUM_BITS)
    requantization = Requantization.to(to, step, limits)
    return partial(Resize, requantization=requantization, zero_point=source.zero_point, samplings=tuple(samplings))
