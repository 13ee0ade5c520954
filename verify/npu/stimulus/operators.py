"""Random operators other than layers. Each adds some to a `Builder`, after the image `x`, and keeps its rank."""

from __future__ import annotations

from functools import partial

import numpy as np

from dexgen.compiler.geometry import Shape
from dexgen.compiler.operators.arithmetic import Table, adding, multiplying, rescaling
from dexgen.compiler.operators.movement import Concatenate, Identity, Pad, Reshape, Transpose, shuffling, slicing
from dexgen.compiler.operators.pooling import MaxPool, averaging, explicit, reducing
from dexgen.compiler.operators.resize import resizing
from dexgen.verify.npu.stimulus.builder import Builder


def _broadcast(build: Builder, x: str) -> Shape:
    """The shape of `x`, or one for each channel, or for each pixel, or for all."""
    shape = build.values[x].shape
    ones = build.pick([], [], build.space_axes(x), [build.channel_axis(x)], list(range(len(shape))))
    return tuple(1 if axis in ones else size for axis, size in enumerate(shape))


def add(build: Builder, x: str, other: str | None = None) -> str:
    a, b = build.rng.permutation([x, other or build.operand(_broadcast(build, x))]).tolist()
    limits, subtract = build.limits(), build.chance(0.3)
    real = build.real(a) + (-1 if subtract else 1) * build.real(b)
    to = build.quantization(real, limits, least_span=max(build.scales[a].scale, build.scales[b].scale))
    return build.apply([a, b], adding(build.scales[a], build.scales[b], to, limits, subtract), to=to)


def multiply(build: Builder, x: str, other: str | None = None) -> str:
    a, b = build.rng.permutation([x, other or build.operand(_broadcast(build, x))]).tolist()
    to = build.quantization(build.real(a) * build.real(b), limits := build.limits())
    return build.apply([a, b], multiplying(build.scales[a], build.scales[b], to, limits), to=to)


def rescale(build: Builder, x: str) -> str:
    to = build.quantization(build.real(x), limits := build.limits())
    return build.apply([x], *rescaling(build.scales[x], to, limits), to=to)


def table(build: Builder, x: str) -> str:
    to = build.quantization(np.array([-1, 1]))
    return build.apply([x], partial(Table, entries=build.rng.permutation(256).astype(np.uint8).view(to.dtype)), to=to)


def max_pool(build: Builder, x: str) -> str:
    return build.apply(
        [x], partial(MaxPool, window=explicit(build.window(x), build.values[x].shape, build.chance(0.3)))
    )


def average_pool(build: Builder, x: str) -> str:
    to, shape = build.quantization(build.real(x), limits := build.limits()), build.values[x].shape
    options = {"ceil": build.chance(0.3), "count_padding": build.chance(0.5)}
    return build.apply([x], averaging(shape, build.window(x), build.scales[x], to, limits, **options), to=to)


def reduce(build: Builder, x: str) -> str:
    """The mean or the greatest, over all of space or over any one axis."""
    shape = build.values[x].shape
    axes = build.pick(build.space_axes(x), [build.between(1, len(shape) - 1)])
    if build.chance(0.3):
        return build.apply([x], *reducing(shape, axes, True, None))
    to = build.quantization(build.real(x).mean(tuple(axes)), limits := build.limits())
    return build.apply([x], *reducing(shape, axes, True, (build.scales[x], to, limits)), to=to)


def resize(build: Builder, x: str) -> str:
    """To the nearest value or linearly: to twice the size, or to any."""
    shape, is_linear, doubles = build.values[x].shape, build.chance(0.6), build.chance(0.5)
    positions = {}
    for axis in build.space_axes(x)[-2:]:
        size = 2 * shape[axis] if doubles else build.between(1, shape[axis] + 3)
        places = (np.arange(size) + 0.5) * shape[axis] / size
        positions[axis] = places - 0.5 if is_linear else np.floor(places)
    to = build.pick(build.scales[x], build.quantization(build.real(x)))
    return build.apply([x], resizing(shape, positions, build.scales[x], to, build.limits()), to=to)


def concatenate(build: Builder, x: str) -> str:
    shape = build.values[x].shape
    axis = build.pick(build.channel_axis(x), build.between(1, len(shape) - 1))
    others = [build.input((*shape[:axis], build.between(1, 4), *shape[axis + 1 :]), like=x) for _ in range(2)]
    parts = build.rng.permutation([x, others[0], *build.pick([], [x], others[1:])]).tolist()
    return build.apply(parts, partial(Concatenate, axis=axis))


def slice_(build: Builder, x: str) -> str:
    cuts = {
        axis: build.pick(slice(size // 3, None), slice(0, size - size // 3), slice(0, None, 2), slice(None, None, -1))
        for axis, size in enumerate(build.values[x].shape)
        if build.chance(0.6)
    }
    return build.apply([x], slicing(build.values[x].shape, cuts))


def pad(build: Builder, x: str) -> str:
    shape, mode = build.values[x].shape, build.pick("constant", "constant", "edge", "reflect", "wrap")
    axes = build.pick(build.space_axes(x), build.space_axes(x), [build.channel_axis(x)])
    reach = [min(2, size - 1) if mode != "constant" else 2 for size in shape]
    padding = tuple(
        (build.between(-(size > 2), reach[axis]), build.between(0, reach[axis] // 2)) if axis in axes else (0, 0)
        for axis, size in enumerate(shape)
    )
    fill = build.pick(build.scales[x].zero_point, build.between(0, 127))
    return build.apply([x], partial(Pad, padding=padding, fill=fill, mode=mode))


def transpose(build: Builder, x: str) -> str:
    return build.apply(
        [x], partial(Transpose, order=(0, *(1 + build.rng.permutation(build.values[x].ndim - 1)).tolist()))
    )


def reshape(build: Builder, x: str) -> str:
    first, *others = build.values[x].shape
    return build.apply([x], Identity, partial(Reshape, shape=(first, *build.rng.permutation(others).tolist())))


def shuffle(build: Builder, x: str) -> str:
    """The channels are split in two, and their halves interleaved."""
    shape, axis = build.values[x].shape, build.channel_axis(x)
    parts = next((count for count in (2, 3, 5) if shape[axis] % count == 0), 1)
    order = (*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1))
    return build.apply([x], *shuffling((*shape[:axis], parts, shape[axis] // parts, *shape[axis + 1 :]), order, shape))


OPERATORS = (
    *(add, multiply, rescale, table, max_pool, average_pool, reduce, resize),
    *(concatenate, slice_, pad, transpose, reshape, shuffle),
)
