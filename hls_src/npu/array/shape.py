"""What follows from an NPU's shape for its array alone. No MyHDL here."""

from __future__ import annotations

from dexgen.codes import MAX_WEIGHT, MULTIPLIERS, PLANES, PRODUCT_BITS, SIGN_MAGNITUDE
from dexgen.npu.shape import Npu

STEPS = PLANES
"""The most clocks that a beat takes: its planes, or in `parallel` its banks of weights."""
STEP_BITS = (STEPS - 1).bit_length()


def has_exits(npu: Npu) -> bool:
    return npu.serial and bool(set(npu.policies) - {"skip"})


def has_policy(npu: Npu, policy: str) -> bool:
    return npu.serial and policy in npu.policies


def weight_sums(npu: Npu) -> tuple[str, ...]:
    """What a group must know of a pass's weights: the sum of the `positive` ones, and that of their `magnitude`s."""
    if has_policy(npu, "sign"):
        return ("positive", "magnitude")
    return ("positive",) if npu.coding == SIGN_MAGNITUDE or has_exits(npu) else ()


def probes(npu: Npu) -> bool:
    """Whether the lanes give those sums, on a plane of zeros and one of ones. If not, they are added up on loading."""
    return npu.serial and npu.coding == SIGN_MAGNITUDE


def weight_sum_bits(npu: Npu) -> int:
    return (MAX_WEIGHT * npu.beat).bit_length()


def tree_planes(npu: Npu) -> list[range]:
    """The planes that each of a group's trees adds. In `parallel` the top one may be a sign, and so stays apart."""
    if npu.serial or npu.coding == MULTIPLIERS:
        return [range(npu.planes)]
    return [range(PLANES - 1), range(PLANES - 1, PLANES)]


def tree_bits(npu: Npu) -> list[int]:
    """The width of each tree's sum."""
    if npu.coding == MULTIPLIERS:
        return [(npu.lanes * (2**PRODUCT_BITS - 1)).bit_length()]
    largest = MAX_WEIGHT if npu.coding == SIGN_MAGNITUDE else 2 * MAX_WEIGHT + 1
    return [(npu.lanes * largest * (2 ** len(planes) - 1)).bit_length() for planes in tree_planes(npu)]


def tap_lanes(npu: Npu) -> int:
    """The lanes that a depthwise pass uses."""
    return min(npu.taps, npu.lanes)
