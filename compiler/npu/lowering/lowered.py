"""What lowering gives: the steps of a network, and where the host finds the tensors that it shares with the NPU."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.stages import Stage, Storage
from dexgen.compiler.operators.base import Operator
from dexgen.compiler.operators.host import HostNode

Segment = tuple[Stage, ...]
"""Stages that the NPU runs from one start to its interrupt."""


@dataclass(frozen=True, eq=False)
class Placement:
    """A tensor that fills a storage: its element at `index` is at byte `index · strides`.

    Elements are stored as `dtype`, unless they are `raw`: a layer's int32 sums. The tensor is then
    `(sums * scales).astype(dtype)`, with float64 `scales` that broadcast to `shape`, or with None the sums themselves.
    """

    storage: Storage
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    raw: bool = False
    scales: NDArray[np.float64] | None = None

    @property
    def stored(self) -> np.dtype[Any]:
        return np.dtype("<i4") if self.raw else self.dtype

    def read(self, content: NDArray[np.uint8]) -> NDArray[Any]:
        """The tensor, from the storage's bytes."""
        values = self._view(content)
        return np.array(values if self.scales is None else values * self.scales, self.dtype, order="C")

    def write(self, content: NDArray[np.uint8], tensor: NDArray[Any]) -> None:
        """Put `tensor`, which is not raw, into the storage's bytes."""
        self._view(content)[...] = tensor

    def _view(self, content: NDArray[np.uint8]) -> NDArray[Any]:
        return np.ndarray(self.shape, self.stored, content.data, strides=self.strides)


@dataclass(frozen=True, eq=False)
class Lowered:
    """`steps` run in order: segments on the NPU, and the graph's own operators, its edges too, on the host.

    `placements` has the tensors that cross. The host writes `inputs[i]` before segment i, from the graph's inputs or
    its own results, and reads `outputs[i]` after it. A tensor that only the host uses has no placement.
    `host` lists the nodes that split the network: the graph's, and those that the NPU cannot run, with the reason.
    """

    steps: tuple[Segment | Operator, ...]
    placements: Mapping[str, Placement]
    inputs: tuple[tuple[str, ...], ...]
    outputs: tuple[tuple[str, ...], ...]
    host: tuple[HostNode, ...]

    @property
    def segments(self) -> tuple[Segment, ...]:
        return tuple(step for step in self.steps if isinstance(step, tuple))

    @property
    def shared(self) -> tuple[Storage, ...]:
        """The storages that the host reads or writes."""
        return tuple(dict.fromkeys(placement.storage for placement in self.placements.values()))


@dataclass(frozen=True, eq=False)
class Approximation:
    """How a layer departs from exact results. The default changes nothing."""

    skip: int = 0
    """Low planes of its input that are dropped."""
    correction: NDArray[np.int64] | None = None
    """Added to each filter's bias. By default, what its weights make of the middle of the dropped range."""
    gain: NDArray[np.float64] | None = None
    """Each filter's sum is multiplied by this as it is requantized."""
    prune_level: int | None = None
    """In relu or sign mode, an output leaves as 0 once its sum is certain to be under 2 to the power of this."""
