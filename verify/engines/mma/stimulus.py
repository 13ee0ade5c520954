"""Operands that try the MMA's digit selection where its range is tightest."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dexgen.codes import PLANES
from dexgen.engines.mma.shape import Shape
from dexgen.verify.job import MAX_WEIGHT, Job

_WINDOWS = 48


def mma_stimulus(shape: Shape, rng: np.random.Generator) -> Iterator[tuple[str, Job]]:
    """Full weights against a few mixed planes, which leave any remainder, and then planes of all ones."""
    fan_in = shape.taps * shape.lanes
    mixed_planes = rng.integers(1, PLANES, (_WINDOWS, 1))
    x = rng.integers(0, 256, (_WINDOWS, fan_in)) | (255 >> mixed_planes)
    signs = np.stack([np.ones(fan_in), -np.ones(fan_in), np.repeat(rng.choice([-1, 1], shape.taps), shape.lanes)])
    yield "digit range", Job(x.astype(np.uint8), (MAX_WEIGHT * signs).astype(np.int8), np.zeros(len(signs), np.int32))
