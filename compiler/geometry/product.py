"""Fully connected layers: products of a tensor with constant weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry.window import Shape
from dexgen.errors import BadInput


def _swapped(shape: Shape) -> Shape:
    return (*shape[:-2], *shape[-2:][::-1])


@dataclass(frozen=True)
class Product:
    """A matrix product: each row of the input is a window. Each matrix of a stack of weights is a group.

    Weights on the left are the same product with its input and its output transposed, in their last two axes.
    """

    weight_shape: Shape
    """As on the right of a MatMul: (*stack, fan-in, filters), or (fan-in,) alone."""
    transposed_input: bool = False
    transposed_output: bool = False
    kernel: Shape = ()

    @property
    def fan_in(self) -> int:
        return self.weight_shape[-2:][0]

    @property
    def groups(self) -> int:
        return math.prod(self.weight_shape[:-2])

    @property
    def filters(self) -> int:
        return math.prod(self.weight_shape) // self.fan_in

    def _rows(self, shape: Shape) -> Shape:
        return _swapped(shape) if self.transposed_input else shape

    def swaps_output(self, shape: Shape) -> bool:
        return self.transposed_output and min(len(shape), len(self.weight_shape)) > 1

    def output_shape(self, shape: Shape) -> Shape:
        rows = self._rows(shape)
        with suppress(ValueError):
            if rows[-1:] == (self.fan_in,):
                stack = np.broadcast_shapes(rows[:-2], self.weight_shape[:-2])
                result = (*stack, *rows[-2:-1], *self.weight_shape[1:][-1:])
                return _swapped(result) if self.swaps_output(shape) else result
        raise BadInput(f"cannot multiply a shape of {shape} by weights of {self.weight_shape}")

    def keeps_first_axis(self, shape: Shape) -> bool:
        return len(shape) > 1 + (self.transposed_input or self.transposed_output) and len(self.weight_shape) <= 2

    def windows(self, shape: Shape) -> int:
        return math.prod(self.output_shape(shape)) // self.filters

    def view(self, inputs: Sequence[NDArray[Any]], fill: int) -> NDArray[Any]:
        """(rows, groups * fan-in)."""
        parts = []
        for x in inputs:
            x = np.atleast_2d(x.mT if self.transposed_input and x.ndim > 1 else x)
            if self.groups > 1:
                x = np.broadcast_to(x, np.broadcast_shapes(x.shape, (*self.weight_shape[:-2], 1, 1)))
                x = x.reshape(-1, self.groups, *x.shape[-2:]).swapaxes(1, 2)
            parts.append(x.reshape(-1, self.groups * self.fan_in))
        return np.concatenate(parts)

    def arrange(self, values: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """The output tensor for an input of `shape`, from (windows, filters)."""
        if self.groups > 1:
            rows = math.prod(self._rows(shape)[-2:-1])
            values = values.reshape(-1, rows, self.groups, self.weight_shape[-1]).swapaxes(1, 2)
        if self.swaps_output(shape):
            return np.ascontiguousarray(values.reshape(_swapped(self.output_shape(shape))).mT)
        return values.reshape(self.output_shape(shape))


@dataclass(frozen=True)
class Contraction:
    """An Einsum. Each term has a letter for each axis, and a dot for an ellipsis, which the weights lack.

    Axes of the weights that the output lacks are the fan-in. Of the others, those that the input has too are groups.
    """

    input_term: str
    weight_term: str
    output_term: str
    weight_shape: Shape
    kernel: Shape = ()

    @property
    def grouped(self) -> str:
        return "".join(axis for axis in self.weight_term if axis in self.input_term and axis in self.output_term)

    @property
    def filter_axes(self) -> str:
        return self.grouped + "".join(axis for axis in self.weight_term if axis not in self.input_term)

    @property
    def summed_axes(self) -> str:
        return "".join(axis for axis in self.weight_term if axis not in self.output_term)

    @property
    def window_axes(self) -> str:
        return "".join(axis for axis in self.input_term if axis not in self.weight_term)

    def sizes(self, axes: str) -> Shape:
        """Of some of the weights' axes."""
        return tuple(self.weight_shape[self.weight_term.index(axis)] for axis in axes)

    @property
    def fan_in(self) -> int:
        return math.prod(self.sizes(self.summed_axes))

    @property
    def groups(self) -> int:
        return math.prod(self.sizes(self.grouped))

    @property
    def filters(self) -> int:
        return math.prod(self.sizes(self.filter_axes))

    def shape_of(self, term: str, shape: Shape) -> Shape:
        """The shape of a term, beside an input of `shape`."""
        extra, sizes, rest = len(shape) - len(self.input_term), dict[str, Shape](), shape
        for axis in self.input_term:
            count = extra + 1 if axis == "." else 1
            sizes[axis], rest = rest[:count], rest[count:]
        weights = {axis: self.sizes(axis) for axis in self.weight_term}
        fitting = extra >= -1 if "." in self.input_term else extra == 0
        if not fitting or any(sizes.get(axis, size) not in (size, (1,)) for axis, size in weights.items()):
            raise BadInput(f"cannot multiply a shape of {shape} by weights of {self.weight_shape}")
        return tuple(size for axis in term for size in (sizes | weights)[axis])

    def output_shape(self, shape: Shape) -> Shape:
        return self.shape_of(self.output_term, shape)

    def keeps_first_axis(self, shape: Shape) -> bool:
        first = self.input_term[:1]
        present = bool(shape) and (first != "." or len(shape) >= len(self.input_term))
        return present and first == self.output_term[:1] and first not in self.weight_term

    def windows(self, shape: Shape) -> int:
        return math.prod(self.shape_of(self.window_axes, shape))

    def view(self, inputs: Sequence[NDArray[Any]], fill: int) -> NDArray[Any]:
        """(rows, groups * fan-in)."""
        whole, order = self.shape_of(self.input_term, inputs[0].shape), self.grouped + self.summed_axes
        parts = (transposed(np.broadcast_to(x, whole), self.input_term, self.window_axes + order) for x in inputs)
        return np.concatenate([part.reshape(-1, self.groups * self.fan_in) for part in parts])

    def arrange(self, values: NDArray[Any], shape: Shape) -> NDArray[Any]:
        term = self.window_axes + self.filter_axes
        return transposed(values.reshape(self.shape_of(term, shape)), term, self.output_term).copy()


def transposed(x: NDArray[Any], term: str, wanted: str) -> NDArray[Any]:
    """`x`, whose axes are `term`, with them in the order `wanted`."""
    return np.asarray(np.einsum(f"{term}->{wanted}".replace(".", "..."), x))
