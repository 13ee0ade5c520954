"""Seeded random networks of awkward shapes, each with one input and its reference outputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dexgen.compiler.npu.lowering import Approximation
from dexgen.compiler.operators.pooling import MaxPool, reducing
from dexgen.compiler.samples import Tensors
from dexgen.compiler.static import StaticGraph, make_static
from dexgen.npu.shape import Npu
from dexgen.verify.npu.stimulus import layers, operators
from dexgen.verify.npu.stimulus.builder import Builder
from dexgen.verify.npu.stimulus.layers import LAYERS, convolving, layer
from dexgen.verify.npu.stimulus.operators import OPERATORS

Maker = Callable[[Builder, str], str]
RELU = (0, np.inf)
SMALL_SRAM_KIB = 16
"""The suite `large` does not fit this."""


@dataclass(frozen=True, eq=False)
class RandomNetwork:
    """With no `approximations`, an NPU must give exactly `static.graph.run(feed)`."""

    suite: str
    static: StaticGraph
    feed: Tensors
    approximations: Mapping[str, Approximation] = field(default_factory=dict)

    def __str__(self) -> str:
        inputs = ", ".join(f"{x.dtype} {x.shape}" for x in self.feed.values())
        kinds = (getattr(operator, "operator", operator.kind) for operator in self.static.graph.operators)
        return f"{' > '.join(kinds)} on {inputs}"


def _finished(suite: str, build: Builder, *outputs: str) -> RandomNetwork:
    return RandomNetwork(suite, make_static(build.graph(*outputs)), build.feed)


def _image(build: Builder) -> str:
    """Mostly one image in 2-D, but also a few, or in 1-D or 3-D."""
    sizes = build.pick(*[(8, 9)] * 5, (30,), (3, 3, 4))
    space = [build.between(most // 3, most) for most in sizes]
    return build.input(build.image_shape(build.channels(), space, build.pick(1, 1, 1, 1, 2)))


def _around(build: Builder, maker: Maker, suite: str) -> RandomNetwork:
    """`maker`'s operator, often with others before and after it, so that they may be fused."""
    tensors = [_image(build)]
    neighbours = (*OPERATORS, layers.pointwise, layers.depthwise)
    for step in (build.pick(*neighbours), maker, build.pick(*neighbours)):
        is_small = build.values[tensors[-1]].size < 100 * build.npu.groups
        if step is maker or (step not in (operators.resize, operators.transpose) and is_small and build.chance(0.5)):
            tensors.append(step(build, tensors[-1]))
    last = tensors[-1] if tensors[-1] not in build.feed else operators.table(build, tensors[-1])
    return _finished(
        suite, build, last, *(name for name in tensors[1:-1] if name not in build.feed and build.chance(0.2))
    )


def _residual(build: Builder) -> RandomNetwork:
    """An inverted residual block, with squeeze and excitation, and a classifier."""
    x = build.input(build.image_shape(channels := build.channels(), (build.between(3, 6), build.between(3, 7))))
    wide = layer(build, x, convolving(build, x, build.square_window(1), width := build.channels() + 1), limits=RELU)
    wide = layer(build, wide, convolving(build, wide, build.square_window(3), width, width), limits=RELU)
    squeezed = build.apply([wide], *reducing(build.values[wide].shape, build.space_axes(wide), True, None))
    wide = operators.multiply(build, wide, operators.table(build, layers.pointwise(build, squeezed, width)))
    y = operators.add(build, layer(build, wide, convolving(build, wide, build.square_window(1), channels)), x)
    return _finished("blocks", build, y, layers.fully_connected(build, y, "float"))


def _ending(build: Builder, ending: layers.Ending) -> RandomNetwork:
    return _finished(
        "layers", build, build.pick(layers.convolution, layers.fully_connected)(build, _image(build), ending)
    )


def _approximated(build: Builder) -> RandomNetwork:
    x = _image(build)
    for _ in range(2):
        x = layer(build, x, convolving(build, x, build.window(x, 2), build.channels()), limits=RELU)
    static, policies = make_static(build.graph(x)), build.npu.policies
    approximations = {
        own.name: Approximation(
            skip=build.between(0, 3) if "skip" in policies else 0,
            prune_level=build.between(8, 14) if "prune" in policies else None,
        )
        for own in static.graph.layers
    }
    return RandomNetwork("approximations", static, build.feed, approximations)


def _tall(build: Builder) -> RandomNetwork:
    """Tensors larger than the SRAM, which go through it in stripes, and a skip connection that must be spilled."""
    channels = build.npu.groups - build.between(0, 2)
    columns = build.between(7, 11)
    x = build.input(build.image_shape(channels, (SMALL_SRAM_KIB * 1100 // (channels * columns) + 1, columns)))
    first = layer(build, x, convolving(build, x, build.square_window(1), channels), limits=RELU)
    pooled = build.apply([first], partial(MaxPool, window=build.square_window(3, 2)))
    deep = layer(build, pooled, convolving(build, pooled, build.square_window(3), channels, channels))
    means = build.apply([deep], *reducing(build.values[deep].shape, build.space_axes(deep), True, None))
    return _finished("large", build, operators.add(build, first, means))


def _deep(build: Builder) -> RandomNetwork:
    """One set of filters that is larger than the SRAM, so that its windows are split between commands."""
    channels = math.ceil(SMALL_SRAM_KIB * 1024 / build.npu.groups / 9) + build.between(1, 9)
    x = build.input(build.image_shape(channels, (2, build.between(2, 3))))
    return _finished(
        "large", build, layer(build, x, convolving(build, x, build.square_window(3), build.npu.groups + 1))
    )


def random_networks(npu: Npu, seed: int) -> Iterator[RandomNetwork]:
    """A network for every kind of layer and operator, and some more, with sizes that are awkward for `npu`."""
    recipes: list[Callable[[Builder], RandomNetwork]] = [
        *(partial(_around, maker=maker, suite="layers") for maker in LAYERS),
        *(partial(_ending, ending=ending) for ending in ("rounded", "float", "int32", "sign")),
        *(partial(_around, maker=maker, suite="operators") for maker in OPERATORS),
        _residual,
        *[_approximated] * 2 * bool({"skip", "prune"} & set(npu.policies)),
        _tall,
        _deep,
    ]
    extremes = (layers.convolution, layers.depthwise, operators.add, operators.multiply, operators.average_pool)
    usual = len(recipes)
    recipes += [partial(_around, maker=maker, suite="extremes") for maker in extremes]
    for index, recipe in enumerate(recipes):
        yield recipe(Builder(npu, np.random.default_rng([seed, index]), extreme=index >= usual))
