"""What all units share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dexgen.support.compiled import inner


class Shape(NamedTuple):
    """The constants of an `Npu` that its timing depends on."""

    groups: int
    lanes: int
    beat: int
    taps: int
    requantizers: int
    bank_bytes: int
    bus_bytes: int
    bursts_in_flight: int
    words_ahead: int
    serial: bool
    probes_for_sign: bool
    """A pass that can leave upwards takes a clock more."""


def registers(*names: str, **rings: int) -> np.dtype[np.void]:
    """The type of a unit's state: an integer for each word in `names`, and so many of them for each of `rings`."""
    scalars = [(name, np.int64) for words in names for name in words.split()]
    return np.dtype([*scalars, *((name, np.int64, size) for name, size in rings.items())], align=True)


def reset(layout: np.dtype[np.void]) -> Any:
    return np.zeros(1, layout)[0]


BYTE_BITS = 10


@inner
def access(address: int, count: int, shape: Shape) -> int:
    """A request to the SRAM as one number, which is not zero: its bytes, and above them the banks that it enables."""
    bank = shape.bank_bytes
    return count | ((address & bank - 1) + count + bank - 1) // bank << BYTE_BITS


@inner
def round_ring(offset: int, ring: int) -> int:
    return offset % ring if 0 < ring <= offset else offset
