"""Jobs aimed at what only DEX has: lane masks, and digits chosen from an estimate."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from dexgen.engines.dex.shape import Shape
from dexgen.verify.job import MAX_WEIGHT, MODES, Job
from dexgen.verify.stimulus import KINDS, Kind, no_bias, uniform


def late_digits(shape: Shape, groups: int, kind: Kind) -> Job:
    """The OGF's worst case: a digit is 0 only for what the groups hold back, and then all bits are ones."""
    fan_in, top = groups * shape.lanes, np.iinfo(kind).max
    x = np.full((min(shape.lanes, 4) + 1, groups, shape.lanes), top >> 1, kind)
    for extra, window in enumerate(x):
        window[:, :extra] += (top + 1) // 4
    w = np.repeat(np.array([[MAX_WEIGHT], [MAX_WEIGHT - 1], [-MAX_WEIGHT]], np.int8), fan_in, axis=1)
    one_short = x.copy()
    one_short[:, 0, 0] = top >> 1
    return Job(np.vstack([x, one_short]).reshape(-1, fan_in), w, no_bias(w))


def dex_stimulus(shape: Shape, rng: Generator) -> Iterator[tuple[str, Job]]:
    for i in range(12):
        lanes, groups = int(rng.integers(1, shape.lanes)), int(rng.integers(1, shape.groups + 1))
        x, w = uniform(rng, 4, 3, int(rng.integers(1, groups * lanes + 1)), KINDS[i % 2])
        yield "lane masks", Job(x, w, rng.integers(-20_000, 20_000, len(w)), MODES[i % 3], lanes=lanes)
    for groups in sorted({min(2**k, shape.groups) for k in range(8)}):
        yield from (("late digits", late_digits(shape, groups, kind)) for kind in KINDS)
