"""Layers. Each kind is brought to a convolution in two dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import MODES, PLANES
from dexgen.compiler.geometry import Convolution, TransposedConvolution
from dexgen.compiler.geometry.product import Contraction, Product
from dexgen.compiler.npu.lowering.arithmetic import BYTES, Arithmetic, reading
from dexgen.compiler.npu.lowering.builder import Builder
from dexgen.compiler.npu.lowering.lowered import Approximation
from dexgen.compiler.npu.lowering.planar import as_filed, axes_of, channels_last, planar, unrolled
from dexgen.compiler.npu.lowering.values import SAME, Value
from dexgen.compiler.npu.lowering.windows import Axis, Sliding
from dexgen.compiler.operators.base import Unsupported
from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.scales import Scales
from dexgen.errors import BadInput
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu

_ROWS_IN_SRAM = 8
"""A sequence may be a single row if so many of that length fit."""


@dataclass(frozen=True, eq=False)
class Convolver:
    """`weights` is (filters, channels of a group, *kernel). A sum is `(x - zero_point) · weights + bias`."""

    builder: Builder
    weights: NDArray[Any]
    zero_point: int
    arithmetic: Arithmetic
    mode: int = 0
    approximation: Approximation = Approximation()  # noqa: RUF009  It is frozen.
    depthwise: bool = True
    """Whether filters of one channel each may run on lanes of their own."""
    macs: int = 0
    is_never_negative: bool = False
    """Whether the input is int8 with no negative level. It is read as uint8, which is priced at fewer planes."""

    def __call__(self, value: Value, axes: Sequence[Axis]) -> Value:
        """From (images, *space, channels) to (images, *outputs, the bytes of all results)."""
        builder, weights = self.builder, np.moveaxis(self.weights, 1, -1)
        shape, groups = (value.shape[0], *(axis.outputs for axis in axes), -1), value.shape[-1] // weights.shape[-1]
        while len(axes) > 2:
            value, axes = unrolled(builder, value, axes[0], groups, self.zero_point), axes[1:]
            weights = np.moveaxis(weights, 1, -2)
            weights = weights.reshape(*weights.shape[:-2], -1)
        longest = axes[0].size * max(value.shape[-1], len(weights))
        if len(axes) == 1 and len(weights) < builder.npu.groups and longest <= builder.npu.sram_bytes // _ROWS_IN_SRAM:
            value, axes = value.as_one_row(), (Axis.plain(1), *axes)  # In one row, neighbours can be taken together.
        source = planar(builder, value, axes, self.zero_point)
        dtype = np.dtype(np.uint8) if self.is_never_negative else value.dtype
        settings, zero_point = reading(dtype, self.zero_point, source.flipped)
        rows = weights.reshape(len(weights), -1)
        arithmetic, rows = self._fitted(builder.npu, rows, zero_point)
        output = source.output(builder.name, len(rows) * arithmetic.result_bytes)
        weights = rows.reshape(len(rows), source.down.kernel, source.along.kernel, -1)
        depthwise = self.depthwise and weights.shape[-1] == 1 and len(rows) == groups > 1
        sliding = Sliding(builder.npu, source.image, output, *source[1:5], settings, weights, arithmetic, depthwise)
        builder.add(output, sliding.sweeps(), self.macs)
        shape = np.empty(output.storage.size, []).reshape(shape).shape
        return Value.dense(output, shape, np.dtype(np.uint8), range(len(shape)))

    def _fitted(self, npu: Npu, weights: NDArray[Any], zero_point: int) -> tuple[Arithmetic, NDArray[Any]]:
        given, sums = self.approximation, weights.sum(axis=1, dtype=np.int64)
        correction = sums * ((1 << given.skip) - 1) // 2 if given.correction is None else given.correction
        bias, own = self.arithmetic.bias - zero_point * sums + correction, {"mode": self.mode, "skip": given.skip}
        arithmetic, weights = replace(self.arithmetic, bias=bias, own=own).fitted(weights)
        if self.mode and npu.serial:
            if prunes := given.prune_level is not None:
                own.update(prune=1, prune_level=given.prune_level or 0)
            own["exits"] = int(prunes or ("sign" if MODES[self.mode] == "sign" else "end") in npu.policies)
        return arithmetic, weights


def check_layer(npu: Npu, layer: Layer, approximation: Approximation) -> None:
    """Raises `BadInput` unless `layer` is quantized, and `npu` can make that `approximation` of it."""
    if layer.operands is None:
        raise BadInput(f"layer {layer.name} is in floating point: make an INT8 model with `dexgen quantize`")
    skip, level, filters = approximation.skip, approximation.prune_level, layer.geometry.filters
    for policy, is_used in (("skip", skip != 0), ("prune", level is not None)):
        if is_used and policy not in npu.policies:
            raise BadInput(f"layer {layer.name} needs the {policy} policy, which the design lacks")
    if skip not in range(PLANES):
        raise BadInput(f"layer {layer.name} may skip 0 to {PLANES - 1} planes, not {skip}")
    if level is not None and level not in range(ACCUMULATOR_BITS):
        raise BadInput(f"layer {layer.name} needs a prune level from 0 to {ACCUMULATOR_BITS - 1}, not {level}")
    for name, values in (("correction", approximation.correction), ("gain", approximation.gain)):
        if values is not None and np.shape(values) != (filters,):
            raise BadInput(f"layer {layer.name} needs a {name} for each of {filters} filters, not {np.shape(values)}")


def is_raw(layer: Layer) -> bool:
    """Whether its results are int32 sums."""
    return layer.operands is not None and not isinstance(layer.operands.output, Scales) and layer.mode != "sign"


def lower_layer(
    builder: Builder, layer: Layer, value: Value, approximation: Approximation, depthwise: bool, table: bytes = SAME
) -> Value:
    """Its output, with one more axis for the bytes of each result."""
    operands, geometry, shape = layer.operands, layer.geometry, value.shape
    assert operands is not None
    if isinstance(operands.input_zero_point, str):
        raise Unsupported("its input's scale is only known as it runs")
    scales = operands.output if isinstance(operands.output, Scales) else None if is_raw(layer) else BYTES
    arithmetic = Arithmetic(operands.bias, scales, table)
    weights = operands.weights.reshape(geometry.filters, -1, *geometry.kernel)
    weights = weights.astype(np.int32) << operands.input_shift if operands.input_shift else weights
    macs = geometry.windows(shape) * geometry.filters * geometry.fan_in
    mode, size = MODES.index(layer.mode), arithmetic.result_bytes
    convolve = Convolver(builder, weights, operands.input_zero_point, arithmetic, mode, approximation, depthwise, macs)
    convolve = replace(convolve, is_never_negative=layer.spare_input_bit and not operands.input_zero_point)
    if isinstance(geometry, Product):
        return _product(convolve, geometry, value)
    if isinstance(geometry, Contraction):
        return _contraction(convolve, geometry, value)
    if isinstance(geometry, Convolution):
        result = convolve(channels_last(value, geometry.window), axes_of(geometry.window, shape))
    else:
        result = _transposed(convolve, geometry, value)
    return as_filed(builder.reshaped(result, (*result.shape[:-1], -1, size)), geometry.window, 1)


def _transposed(convolve: Convolver, geometry: TransposedConvolution, value: Value) -> Value:
    """The plain convolution that gives each phase, and a copy that interleaves them."""
    builder, strides, groups = convolve.builder, geometry.window.strides, geometry.groups
    order = np.arange(geometry.filters).reshape(groups, -1, geometry.phases).swapaxes(1, 2).ravel()
    given = convolve.approximation
    given = given if given.correction is None else replace(given, correction=given.correction[order])
    arithmetic = convolve.arithmetic.reordered(order)
    convolve = replace(convolve, weights=convolve.weights[order], arithmetic=arithmetic, approximation=given)
    phases = convolve(channels_last(value, geometry.window), axes_of(geometry.plain(value.shape).window, value.shape))
    (images, *space, _), rank = phases.shape, len(strides)
    phases = builder.reshaped(phases, (images, *space, groups, *strides, -1))
    mixed = phases.transposed(
        (0, *(at for axis in range(rank) for at in (1 + axis, rank + 2 + axis)), rank + 1, 2 * rank + 2)
    )
    sizes = tuple(size * stride for size, stride in zip(space, strides, strict=True))
    whole = builder.copy(mixed, tuple(range(len(mixed.shape))), images * math.prod(sizes[: max(rank - 1, 1)]))
    result = builder.reshaped(whole, (images, *sizes, -1))
    for axis, (span, stride) in enumerate(zip(geometry.spans(value.shape), strides, strict=True), 1):
        result = result.taken(axis, span.start % stride + np.arange(len(span)))
    return result


def _rows(convolve: Convolver, value: Value, fan_in: int) -> Value:
    """Of the product of each `fan_in` adjacent elements of `value` with the filters of all groups."""
    builder = convolve.builder
    value = builder.dense(value, range(len(value.shape)))
    rows, image = math.prod(value.shape) // fan_in, value.pieces[0].image
    height = image.height if image and rows % image.height == 0 else rows
    axes = [Axis.plain(height), Axis.plain(rows // height)]
    convolve = replace(convolve, weights=convolve.weights[..., None, None])
    return convolve(builder.reshaped(value, (1, height, rows // height, fan_in)), axes)


def _product(convolve: Convolver, geometry: Product, value: Value) -> Value:
    builder, groups, size = convolve.builder, geometry.groups, convolve.arithmetic.result_bytes
    shape, rank = geometry.output_shape(value.shape), len(value.shape)
    swaps = geometry.swaps_output(value.shape)
    if geometry.transposed_input and rank > 1:
        value = value.transposed((*range(rank - 2), rank - 1, rank - 2))
    rows = math.prod(value.shape[-2:-1])
    if groups > 1:
        value = builder.broadcast(value, np.broadcast_shapes(value.shape, (*geometry.weight_shape[:-2], 1, 1)))
        value = builder.reshaped(value, (-1, groups, rows, geometry.fan_in)).transposed((0, 2, 1, 3))
    result = _rows(convolve, value, groups * geometry.fan_in)
    if groups > 1:
        result = builder.reshaped(result, (-1, rows, groups, geometry.filters // groups * size)).transposed(
            (0, 2, 1, 3)
        )
    if not swaps:
        return builder.reshaped(result, (*shape, size))
    last = len(shape) - 1
    return builder.reshaped(result, (*shape[:-2], shape[-1], shape[-2], size)).transposed(
        (*range(last - 1), last, last - 1, last + 1)
    )


def _contraction(convolve: Convolver, geometry: Contraction, value: Value) -> Value:
    builder, shape = convolve.builder, value.shape
    extra = len(shape) - len(geometry.input_term) + 1

    def order(term: str, wanted: str) -> tuple[int, ...]:
        own, others = (
            [(axis, i) for axis in each for i in range(extra if axis == "." else 1)] for each in (term, wanted)
        )
        return tuple(map(own.index, others))

    term = geometry.window_axes + geometry.filter_axes
    value = builder.broadcast(value, geometry.shape_of(geometry.input_term, shape))
    value = value.transposed(order(geometry.input_term, geometry.window_axes + geometry.grouped + geometry.summed_axes))
    result = _rows(convolve, value, geometry.groups * geometry.fan_in)
    result = builder.reshaped(result, (*geometry.shape_of(term, shape), convolve.arithmetic.result_bytes))
    return result.transposed((*order(term, geometry.output_term), len(result.shape) - 1))
