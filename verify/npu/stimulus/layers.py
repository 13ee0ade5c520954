"""Random layers. Each function adds one to a `Builder`, after the image `x`, and returns its output."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from dexgen.codes import MAX_WEIGHT
from dexgen.compiler.geometry import Contraction, Convolution, Geometry, Product, TransposedConvolution, Window
from dexgen.compiler.operators.base import Stage
from dexgen.compiler.operators.layer import Layer, Operands
from dexgen.compiler.operators.movement import reshaping
from dexgen.compiler.quantization import Limits
from dexgen.compiler.requantization import Requantization, Unrounded
from dexgen.verify.npu.stimulus.builder import Builder

Ending = Literal["rounded", "float", "int32", "sign"]


def layer(build: Builder, x: str, geometry: Geometry, ending: Ending = "rounded", limits: Limits | None = None) -> str:
    """Weights are mostly within ±127, but may have -128 or a zero point of their own, which takes a second digit."""
    rng, source, limits = build.rng, build.scales[x], limits or build.limits()
    shape = (geometry.filters, geometry.fan_in)
    if isinstance(geometry, TransposedConvolution):
        shape = (geometry.outputs, geometry.channels // geometry.groups * math.prod(geometry.window.kernel))
    most = build.pick(*[MAX_WEIGHT] * 4, 7, 128, 255)
    weights = rng.integers(-most, most + 1, shape)
    if build.extreme:
        weights = most * np.where(rng.random(shape) < rng.choice([0, 0.5, 1], (shape[0], 1)), -1, 1)
    spread = most * 64 * math.sqrt(shape[1])
    bias = np.rint(rng.normal(size=shape[0]) * build.pick(0, spread / 4, spread / 4, 2**26 * build.extreme))
    step = rng.uniform(0.5, 2, build.pick(1, shape[0])) * np.ones(shape[0]) / spread
    sums = Operands.of(geometry, weights, bias, source.zero_point, step, lambda own: Unrounded(np.dtype("f4"), own))

    def stage(operands: Operands) -> Stage:
        def made(name: str, reads: tuple[str, ...], writes: tuple[str, ...]) -> Layer:
            own = Layer.of(name, type(geometry).__name__, reads[0], writes[0], geometry, limits[0] == 0, operands)
            return replace(own, mode="sign") if ending == "sign" else own

        return made

    if ending != "rounded":
        output = {"float": sums.output, "int32": Unrounded(np.dtype("i4")), "sign": Unrounded(np.dtype("u1"))}[ending]
        return build.apply([x], stage(replace(sums, output=output)))
    assert isinstance(sums.output, Unrounded) and sums.output.scale is not None
    to = build.quantization(stage(sums)("", (x,), ("",))(build.values[x]), limits)
    return build.apply([x], stage(replace(sums, output=Requantization.to(to, sums.output.scale, limits))), to=to)


def convolving(build: Builder, x: str, window: Window, filters: int, groups: int = 1) -> Convolution:
    return Convolution(build.channels_of(x), filters, groups, window)


def convolution(build: Builder, x: str, ending: Ending = "rounded") -> str:
    return layer(build, x, convolving(build, x, build.window(x, 3), build.channels()), ending)


def pointwise(build: Builder, x: str, filters: int | None = None) -> str:
    return layer(build, x, convolving(build, x, build.window(x, 1), filters or build.channels()))


def _groups(build: Builder, x: str) -> int:
    channels = build.channels_of(x)
    return build.pick(*(count for count in range(1, 6) if channels % count == 0 and (count > 1 or channels % 2)))


def grouped(build: Builder, x: str) -> str:
    groups = _groups(build, x)
    return layer(build, x, convolving(build, x, build.window(x, 3), groups * build.between(1, 5), groups))


def depthwise(build: Builder, x: str) -> str:
    channels = build.channels_of(x)
    return layer(build, x, convolving(build, x, build.window(x, 5), channels * build.pick(1, 1, 1, 2), channels))


def transposed(build: Builder, x: str) -> str:
    rank, groups = len(build.space_axes(x)), _groups(build, x) if build.chance(0.3) else 1
    kernel, strides, dilations = (tuple(build.between(1, most) for _ in range(rank)) for most in (4, 2, 1 + rank % 2))
    pads = tuple(build.between(0, (size - 1) // 2) for size in kernel * 2)
    window = Window(kernel, strides, dilations, pads, channels_last=build.channels_last)
    extra = tuple(build.between(0, stride - 1) for stride in strides)
    outputs = groups * build.between(1, 5)
    return layer(build, x, TransposedConvolution(build.channels_of(x), outputs, groups, window, extra))


def fully_connected(build: Builder, x: str, ending: Ending = "rounded") -> str:
    flat = build.apply([x], reshaping(shape := build.values[x].shape, (shape[0], -1)))
    return layer(build, flat, Product((build.values[flat].shape[1], build.channels())), ending)


def matrix_product(build: Builder, x: str) -> str:
    """With its weights on either side, and perhaps a stack of them."""
    shape, on_left = build.values[x].shape, build.chance(0.5)
    stack = shape[-3:-2] if shape[-3] <= 8 and build.chance(0.5) else ()
    return layer(build, x, Product((*stack, shape[-1 - on_left], build.between(1, 9)), on_left, on_left))


def einsum(build: Builder, x: str) -> str:
    shape = build.values[x].shape
    term = "abcde"[: len(shape)]
    summed = build.between(1, len(shape) - 1)
    weights = (build.between(1, 9), shape[summed])
    return layer(build, x, Contraction(term, f"z{term[summed]}", term.replace(term[summed], "z"), weights))


LAYERS = (convolution, pointwise, grouped, depthwise, transposed, matrix_product, einsum)
"""Those whose output has its input's rank."""
