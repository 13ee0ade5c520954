"""What the host computes: conversions at a graph's edges, and nodes that only their format's runtime knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.operators.base import Operator, Role
from dexgen.compiler.quantization import Quantization


@dataclass(frozen=True)
class HostNode:
    """A node that splits a network, as reports list it. `reason` says why, if one would expect it on the engine."""

    name: str
    operator: str
    reason: str = ""


@dataclass(frozen=True, eq=False)
class Foreign(Operator):
    """A node that is run by its format's own runtime, which alone knows the shapes of its outputs."""

    reason: str

    def joined(self, nodes: Sequence[Foreign], writes: Sequence[str]) -> Operator:
        """`nodes`, which are consecutive and of this one's model, as a single step that gives `writes`."""
        raise NotImplementedError

    def run(self, tensors: dict[str, NDArray[Any]]) -> int:
        return self.joined([self], self.writes).run(tensors)


@dataclass(frozen=True, eq=False)
class Conversion(Operator):
    """To or from floating point, or a decision. At a graph's edge it splits nothing."""


@dataclass(frozen=True, eq=False)
class Quantize(Conversion):
    to: Quantization

    @property
    def role(self) -> Role:
        return "rescales"

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return self.to.quantize(inputs[0] / np.float32(self.to.scale))

    def output_dtype(self, *dtypes: np.dtype[Any]) -> np.dtype[Any]:
        return self.to.dtype


@dataclass(frozen=True, eq=False)
class Dequantize(Conversion):
    source: Quantization

    @property
    def role(self) -> Role:
        return "rescales"

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        return self.source.dequantize(inputs[0])

    def output_dtype(self, *dtypes: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.float32)


@dataclass(frozen=True, eq=False)
class Softmax(Conversion):
    """Of `beta * x` in floating point: over `axis`, or with `onwards` over it and all later axes together.

    It is worked out in float64 and rounded once, so that every processor and the C runtime give the same result.
    """

    axis: int
    beta: float = 1.0
    onwards: bool = False

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        x = inputs[0].astype(np.float64) * self.beta
        axes = tuple(range(range(x.ndim)[self.axis], x.ndim)) if self.onwards else self.axis
        with np.errstate(all="ignore"):
            powers = np.exp(x - x.max(axes, keepdims=True, initial=-np.inf))
            return np.asarray(powers / powers.sum(axes, keepdims=True), inputs[0].dtype)


@dataclass(frozen=True, eq=False)
class ArgMax(Conversion):
    """The index of the first greatest value along `axis`."""

    axis: int
    keeps_axis: bool
    dtype: np.dtype[Any]

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(inputs[0].argmax(self.axis, keepdims=self.keeps_axis), self.dtype)

    def output_shape(self, *shapes: Shape) -> Shape:
        axis = range(len(shapes[0]))[self.axis]
        return (*shapes[0][:axis], *[1] * self.keeps_axis, *shapes[0][axis + 1 :])

    def output_dtype(self, *dtypes: np.dtype[Any]) -> np.dtype[Any]:
        return self.dtype
