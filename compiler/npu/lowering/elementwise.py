"""Sums and products of two tensors: one goes through the array, and the requantizers read the other."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from dexgen.compiler.npu.lowering.arithmetic import Arithmetic, reading
from dexgen.compiler.npu.lowering.builder import Builder, alike, image_for
from dexgen.compiler.npu.lowering.nests import Operand, nest
from dexgen.compiler.npu.lowering.picking import Picking, picking
from dexgen.compiler.npu.lowering.values import SAME, Value, strides_of
from dexgen.compiler.operators.arithmetic import Add, Multiply
from dexgen.npu.commands import Combine


def _picked(builder: Builder, value: Value, other: Value) -> Picking | None:
    """`value` as the array can read it beside `other`, where that is a plain image and `value` is not."""
    groups, order = builder.npu.groups, other.order
    if not other.fills(order) or other.pieces[0].table != SAME or value.fills(order):
        return None
    if not picking(groups, value, order):
        return None
    pieces = (builder.plain(piece, order) if piece.image else piece for piece in value.pieces)
    return picking(groups, replace(value, pieces=tuple(pieces)), order)


def lower_binary(builder: Builder, operator: Add | Multiply, a: Value, b: Value, table: bytes) -> Value:
    """The array takes an operand that has to be picked out of another, and else the larger."""
    shape, scales = operator.output_shape(a.shape, b.shape), operator.requantization
    first, second = (1, 0) if math.prod(b.shape) > math.prod(a.shape) else (0, 1)
    values, picked = [a, b], None
    for index, other in ((0, 1), (1, 0)) if a.shape == b.shape else ():
        if not picked and (picked := _picked(builder, values[index], values[other])):
            first, second = index, other
    if not picked:
        values = [builder.broadcast(builder.single(value), shape) for value in values]
    settings, zero_point = reading(values[first].dtype, operator.operands[first].zero_point)
    settings.update(second_is_signed=int(values[second].dtype == np.int8), combine=Combine.MULTIPLY)
    settings["second_zero_point"], sign = operator.operands[second].zero_point, 1
    if isinstance(operator, Add):
        settings.update(combine=Combine.ADD, second_multiplier=operator.multipliers[second])
        sign = -1 if operator.multipliers[first] < 0 else 1
        scales = replace(scales, multiplier=np.array([abs(operator.multipliers[first])]))
    arithmetic, order = Arithmetic(np.array([-sign * zero_point]), scales, table, settings), values[first].order
    order = values[second].order if picked else order
    output = image_for(builder.name, shape, order)
    if picked:
        builder.add(output, [picked.sweep(output, arithmetic, sign, values[second].pieces[0].image)])
        return Value.dense(output, shape, scales.dtype, order)
    operands = [
        Operand(output, 0, strides_of(shape, order)),
        *(Operand.of(values[i].pieces[0]) for i in (first, second)),
    ]
    filters = alike(arithmetic, np.array([sign], np.int8))
    builder.add(output, nest(builder.npu.groups, shape, operands, arithmetic.settings, filters))
    return Value.dense(output, shape, scales.dtype, order)
