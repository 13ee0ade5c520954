"""Max pooling, and average pooling as a depthwise convolution whose weights are ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.lowering.arithmetic import Arithmetic, reading
from dexgen.compiler.npu.lowering.builder import Builder
from dexgen.compiler.npu.lowering.planar import as_filed, axes_of, channels_last, planar, unrolled
from dexgen.compiler.npu.lowering.values import Value
from dexgen.compiler.npu.lowering.windows import Axis, Sliding
from dexgen.compiler.npu.stages import Sweep
from dexgen.compiler.operators.pooling import AveragePool, MaxPool


def _maximum(builder: Builder, value: Value, axes: Sequence[Axis]) -> Value:
    images, channels = value.shape[0], value.shape[-1]
    shape = (images, *(axis.outputs for axis in axes), channels)
    if len(axes) > 2:  # One axis after another.
        first, rest = axes[0], [axis.size for axis in axes[1:]]
        flat = builder.reshaped(value, (images, first.size, math.prod(rest), channels))
        value = _maximum(builder, flat, [first, Axis.plain(math.prod(rest))])
        return builder.reshaped(_maximum(builder, builder.reshaped(value, (-1, *rest, channels)), axes[1:]), shape)
    least = np.iinfo(value.dtype).min
    source = planar(builder, value, axes, least)
    settings = {"flip": int(source.flipped), "is_signed": int(least < 0), "pad": (least ^ 128 * source.flipped) & 255}
    output = source.output(builder.name, channels)
    builder.add(output, Sliding(builder.npu, source.image, output, *source[1:5], settings, depthwise=True).sweeps())
    return Value.dense(output, shape, value.dtype, range(len(shape)))


def lower_max_pool(builder: Builder, pool: MaxPool, value: Value) -> Value:
    return as_filed(
        _maximum(builder, channels_last(value, pool.window), axes_of(pool.window, value.shape)), pool.window
    )


def _stretches(values: NDArray[np.int64], axis: int) -> list[range]:
    """Along `axis`, over which `values` do not change."""
    changes = np.diff(values, axis=axis).any(axis=tuple(other for other in range(values.ndim) if other != axis))
    return list(itertools.starmap(range, itertools.pairwise([0, *np.flatnonzero(changes) + 1, values.shape[axis]])))


def lower_average_pool(builder: Builder, pool: AveragePool, value: Value, table: bytes) -> Value:
    axes, value, scales = axes_of(pool.window, value.shape), channels_last(value, pool.window), pool.requantization
    images, channels, space = value.shape[0], value.shape[-1], tuple(axis.outputs for axis in axes)
    while len(axes) > 2:
        value, axes = unrolled(builder, value, axes[0], channels, pool.zero_point), axes[1:]
    source = planar(builder, value, axes, pool.zero_point)
    settings, zero_point = reading(value.dtype, pool.zero_point, source.flipped)
    output = source.output(builder.name, channels)
    weights = np.ones((channels, source.down.kernel, source.along.kernel, source.channels // channels), np.int8)
    bias = np.full(channels, -zero_point * weights[0].size)
    Arithmetic(bias, None).fitted(weights.reshape(channels, -1))
    # The multiplier and the shift at each output. They differ where a window is partly padding.
    both = np.stack(np.broadcast_arrays(scales.multiplier, scales.shift), axis=-1)
    both = np.broadcast_to(both, (images, *space, 1, 2)).reshape(source.images, source.down.outputs, -1, 2)

    def sweeps() -> Iterator[Sweep]:
        for own, rows, columns in itertools.product(*(_stretches(both, axis) for axis in range(3))):
            multiplier, shift = both[own.start, rows.start, columns.start, :, None]
            arithmetic = Arithmetic(bias, replace(scales, multiplier=multiplier, shift=shift), table)
            parts = (*source[1:5], settings, weights, arithmetic, source.channels == channels)
            for sweep in Sliding(builder.npu, source.image, output, *parts).sweeps(rows, columns):
                if sweep.output.y // source.down.outputs in own:
                    yield sweep

    builder.add(output, sweeps())
    shape = (images, *space, channels)
    return as_filed(Value.dense(output, shape, scales.dtype, range(len(shape))), pool.window)
