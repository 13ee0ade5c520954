"""Sums and products of two tensors, and interpolation: depthwise sweeps with no padding."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dexgen.compiler.npu.lowering.arithmetic import Arithmetic, reading
from dexgen.compiler.npu.lowering.builder import Builder, alike, image_for
from dexgen.compiler.npu.lowering.nests import Operand, Tap, nest
from dexgen.compiler.npu.lowering.values import Progression, Value, check_sweeps, progressions, strides_of
from dexgen.compiler.npu.stages import Sweep
from dexgen.compiler.operators.arithmetic import Add, Multiply, every_level
from dexgen.compiler.operators.base import Unsupported
from dexgen.compiler.operators.resize import Resize, Sampling
from dexgen.npu.commands import Combine


def lower_binary(builder: Builder, operator: Add | Multiply, a: Value, b: Value, table: bytes) -> Value:
    """The larger operand goes through the array, and the requantizers read the other."""
    shape, scales = operator.output_shape(a.shape, b.shape), operator.requantization
    first, second = (1, 0) if math.prod(b.shape) > math.prod(a.shape) else (0, 1)
    values = [builder.broadcast(builder.single(value), shape) for value in (a, b)]
    settings, zero_point = reading(values[first].dtype, operator.operands[first].zero_point)
    settings.update(second_is_signed=int(values[second].dtype == np.int8), combine=Combine.MULTIPLY)
    settings["second_zero_point"], sign = operator.operands[second].zero_point, 1
    if isinstance(operator, Add):
        settings.update(combine=Combine.ADD, second_multiplier=operator.multipliers[second])
        sign = -1 if operator.multipliers[first] < 0 else 1
        scales = replace(scales, multiplier=np.array([abs(operator.multipliers[first])]))
    arithmetic, order = Arithmetic(np.array([-sign * zero_point]), scales, table, settings), values[first].order
    output = image_for(builder.name, shape, order)
    operands = [
        Operand(output, 0, strides_of(shape, order)),
        *(Operand.of(values[i].pieces[0]) for i in (first, second)),
    ]
    filters = alike(arithmetic, np.array([sign], np.int8))
    builder.add(output, nest(builder.npu.groups, shape, operands, arithmetic.settings, filters))
    return Value.dense(output, shape, scales.dtype, order)


def _phases(sampling: Sampling) -> list[tuple[Progression, tuple[int, ...]]]:
    """Outputs that lie alike between their inputs, and the weights of those."""
    whole = 1 << sampling.bits
    first, fractions = np.divmod(sampling.positions, whole)
    return [
        (run, (whole - fraction, fraction) if fraction else (whole,))
        for fraction in np.unique(fractions).tolist()
        for run in progressions(np.flatnonzero(fractions == fraction), first[fractions == fraction])
    ]


def lower_resize(builder: Builder, resize: Resize, value: Value, table: bytes) -> Value:
    scales, linear = resize.requantization, [sampling for sampling in resize.samplings if sampling.bits]
    for sampling in (sampling for sampling in resize.samplings if not sampling.bits):
        value = value.taken(sampling.axis, sampling.positions)
    if not linear:
        entries = scales(every_level(value.dtype).astype(np.int64) - resize.zero_point)
        return value.mapped(entries.tobytes().translate(table), scales.dtype)
    if len(linear) > 2:
        raise Unsupported("it interpolates along more than two axes")
    order, axes = value.order, [sampling.axis for sampling in linear]
    if len(linear) == 2:  # The two lie along the rows and the columns, with any channels inside them.
        others = [axis for axis in order if axis not in axes]
        inside = [axis for axis in others if value.shape[axis] > 1][-1:]
        order = (*(axis for axis in others if axis not in inside), *sorted(axes, key=order.index), *inside)
    linear.sort(key=lambda sampling: order.index(sampling.axis))
    source, shape = Operand.of(builder.dense(value, order).pieces[0]), resize.output_shape(value.shape)
    output = Operand(image_for(builder.name, shape, order), 0, strides_of(shape, order))
    if len(linear) == 2:
        output = output._replace(image=replace(output.image, height=math.prod(shape) // output.strides[linear[0].axis]))
    settings, zero_point = reading(value.dtype, resize.zero_point)
    bias = np.array([-zero_point << sum(sampling.bits for sampling in linear)])
    arithmetic, phases = Arithmetic(bias, scales, table, settings), list(map(_phases, linear))
    check_sweeps(math.prod(map(len, phases)))

    def sweeps() -> Iterator[Sweep]:
        for chosen in itertools.product(*phases):
            box, offset, strides, window = list(map(range, shape)), source.offset, list(source.strides), []
            weights = np.ones(1, np.int64)
            for sampling, (run, own) in zip(linear, chosen, strict=True):
                stride, box[sampling.axis] = source.strides[sampling.axis], run.outputs
                offset, strides[sampling.axis] = offset + run.first * stride, run.step * stride
                window += [Tap(2, stride)] * (len(own) > 1)
                weights = np.outer(weights, own).ravel()
            operands = output.within(box), Operand(source.image, offset, tuple(strides))
            filters = alike(arithmetic, weights)
            yield from nest(builder.npu.groups, tuple(map(len, box)), operands, arithmetic.settings, filters, window)

    builder.add(output.image, sweeps())
    return Value.dense(output.image, shape, scales.dtype, order)
