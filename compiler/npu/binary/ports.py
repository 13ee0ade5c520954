"""What `network.bin` says of the tensors that a caller exchanges with the NPU, as Python values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.binary.records import Kind, Place, Role


def row_major(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Tensor:
    """Its element at `index` is at byte `offset + index · strides` of its place. With no `scale`, that is 0."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    place: Place = Place.CALLER
    offset: int = 0
    scale: float = 0.0
    zero_point: int = 0
    content: bytes = b""
    """Of a tensor in the file, whose `offset` is then 0."""

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Bytes from the first element to the end of the last."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return last + self.dtype.itemsize if self.elements else 0

    @property
    def dense(self) -> bool:
        axes = zip(self.shape, self.strides, row_major(self.shape, self.dtype.itemsize), strict=True)
        return all(size == 1 or stride == wanted for size, stride, wanted in axes)

    def view(self, arena: NDArray[np.uint8] | None = None) -> NDArray[Any]:
        """The tensor itself, in `arena` or in the file: not a copy."""
        return np.ndarray(
            self.shape, self.dtype, self.content if arena is None else arena.data, self.offset, self.strides
        )


@dataclass(frozen=True)
class Conversion:
    """See `records.CONVERSION`."""

    kind: Kind
    source: Tensor
    target: Tensor
    operand: Tensor | None = None
    scale: float = 0.0
    zero_point: int = 0
    axes: Shape = ()


@dataclass(frozen=True)
class Port:
    """`tensor` is as the model has it, and `stored` as the arena has it, at the other end of the `conversions`."""

    role: Role
    gap: int
    tensor: Tensor
    stored: Tensor
    conversions: tuple[Conversion, ...]

    @property
    def name(self) -> str:
        return self.tensor.name
