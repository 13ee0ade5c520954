"""The MMA's digits, from the arithmetic. A number is two integers, p and n, whose bit i makes its digit p + n - 1."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import PLANES
from dexgen.engines.mma.shape import Shape
from dexgen.verify.job import Ints
from dexgen.verify.program import bit_planes

Words = NDArray[np.int64]
_MOST_SUMS = 1 << 20  # Plane sums at a time, which bounds the memory.


class Number(NamedTuple):
    p: Words
    n: Words

    def digits(self, length: int) -> NDArray[np.int8]:
        """(..., length), most significant first."""
        places = np.arange(length)[::-1]
        return ((self.p[..., None] >> places & 1) + (self.n[..., None] >> places & 1) - 1).astype(np.int8)


def unit_digits(plane_sums: Words, shape: Shape) -> Number:
    """A unit's digits from its (8, ...) plane sums, top plane first, then a 0 for each level of the tree.

    After each plane, the digits so far are the sum so far, rounded half up to the last digit's weight.
    """
    weight_bits = shape.unit_digits - PLANES
    total, rounded, p, n = (np.zeros(plane_sums.shape[1:], np.int64) for _ in range(4))
    for j in range(shape.digits):
        total = 2 * total + (plane_sums[j] if j < PLANES else 0)
        before, rounded = rounded, (total + (1 << weight_bits - 1)) >> weight_bits
        digit = rounded - 2 * before
        p, n = 2 * p + (digit >= 0), 2 * n + (digit > 0)
    return Number(p, n)


def online_sum(a: Number, b: Number) -> Number:
    """What an online adder makes of two numbers that end in a 0: their sum, one place further down.

    Unrolled in time it is a carry-save adder of four words: two rows of full adders.
    """
    g, h = a.p ^ a.n ^ b.p, _majority(a.p, a.n, b.p) << 1
    return Number((g ^ b.n ^ h) >> 1, _majority(g, b.n, h))


def _majority(a: Words, b: Words, c: Words) -> Words:
    return a & b | a & c | b & c


def block_digits(shape: Shape, x: Ints, w: Ints) -> NDArray[np.int8]:
    """(T, K, digits) for unsigned windows (T, taps, lanes) and filters (K, taps, lanes)."""
    weights = w.transpose(1, 2, 0).astype(np.float32)  # Exact: a plane's sum is within 2**15.
    step = max(1, _MOST_SUMS // (PLANES * shape.taps * max(len(w), shape.lanes)))
    parts = []
    for start in range(0, len(x), step):
        planes = bit_planes(x[start : start + step]).transpose(2, 1, 0, 3)[::-1]
        units = unit_digits((planes.astype(np.float32) @ weights).astype(np.int64), shape)
        operands = list(map(Number, units.p, units.n))
        zero = Number(np.zeros_like(units.p[0]), np.full_like(units.p[0], 2**shape.digits - 1))
        while len(operands) > 1:
            operands = list(map(online_sum, operands[::2], [*operands[1::2], zero]))
        parts.append(operands[0].digits(shape.digits))
    return np.concatenate(parts)
