"""Operators that only move or map bytes. They give pieces, which a later stage reads or copies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dexgen.compiler.npu.lowering.builder import Builder
from dexgen.compiler.npu.lowering.values import Value, concatenated
from dexgen.compiler.operators.movement import Concatenate, Identity, Movement, Pad, Reshape, Slice, Transpose


def lower_movement(builder: Builder, operator: Movement, values: Sequence[Value]) -> Value:
    value = values[0]
    match operator:
        case Reshape(shape=shape):
            return builder.reshaped(value, shape)
        case Transpose(order=order):
            return value.transposed([range(len(order))[axis] for axis in order])
        case Concatenate(axis=axis):
            return concatenated(values, range(len(value.shape))[axis])
        case Slice(kept=kept):
            for axis, own in enumerate(kept):
                value = value if own == range(value.shape[axis]) else value.taken(axis, np.array(own))
        case Pad(padding=padding):
            for axis, ends in enumerate(padding):
                along = Pad("", (), (), (ends,), -1, operator.mode)
                value = value.taken(axis, along(np.arange(value.shape[axis])), operator.fill) if any(ends) else value
        case _:
            assert isinstance(operator, Identity)
    return value
