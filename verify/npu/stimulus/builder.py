"""A graph under construction, which knows its tensors' values for one input, and so chooses scales that suit them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape, Window
from dexgen.compiler.graph import Graph
from dexgen.compiler.operators.base import Operator, Stage, chain
from dexgen.compiler.operators.movement import Constant
from dexgen.compiler.quantization import EIGHT_BIT, NO_LIMITS, Limits, Quantization
from dexgen.compiler.samples import Port, Tensors
from dexgen.npu.shape import Npu

T = TypeVar("T")


class Builder:
    """Images have their channels first or last, by chance. With `extreme`, operands lie at the ends of their ranges."""

    def __init__(self, npu: Npu, rng: np.random.Generator, extreme: bool = False) -> None:
        self.npu, self.rng, self.extreme = npu, rng, extreme
        self.channels_last = self.chance(0.5)
        self.feed: Tensors = {}
        self.values: Tensors = {}
        self.scales: dict[str, Quantization] = {}
        self.operators: list[Operator] = []

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, *choices: T) -> T:
        return choices[self.rng.integers(len(choices))]

    def between(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def channels(self) -> int:
        """A count that is small, or about the array's groups."""
        groups = self.npu.groups
        return self.pick(
            1, 3, self.between(2, groups), groups - 1, groups, groups + 1, groups + self.between(2, groups)
        )

    def image_shape(self, channels: int, space: Sequence[int], images: int = 1) -> Shape:
        return (images, *space, channels) if self.channels_last else (images, channels, *space)

    def channel_axis(self, x: str) -> int:
        return self.values[x].ndim - 1 if self.channels_last else 1

    def channels_of(self, x: str) -> int:
        return int(self.values[x].shape[self.channel_axis(x)])

    def space_axes(self, x: str) -> list[int]:
        return [axis for axis in range(1, self.values[x].ndim) if axis != self.channel_axis(x)]

    def window(self, x: str, largest: int = 4) -> Window:
        """Any kernel, strides, dilations and padding that fit `x`, with an input in every window."""
        axes = []
        for size in (self.values[x].shape[axis] for axis in self.space_axes(x)):
            kernel = self.between(1, min(largest, size + 1))
            dilation = self.pick(1, 1, 2, 3) if size >= 3 * kernel else 1
            before, after = (self.between(0, kernel - 1) for _ in range(2))
            after = max(after, (kernel - 1) * dilation + 1 - size - before)
            axes.append((kernel, self.pick(1, 1, 2, 3) if size > 3 else 1, dilation, before, after))
        kernels, strides, dilations, befores, afters = zip(*axes, strict=True)
        padding = self.pick("NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER")
        return Window(kernels, strides, dilations, befores + afters, padding, self.channels_last)

    def square_window(self, size: int, stride: int = 1) -> Window:
        return Window((size, size), (stride, stride), (1, 1), (size // 2,) * 4, channels_last=self.channels_last)

    def limits(self) -> Limits:
        """None, a ReLU's, or a clip's."""
        return self.pick(NO_LIMITS, NO_LIMITS, (0, np.inf), (-0.5, 0.75))

    def quantization(self, real: NDArray[Any], limits: Limits = NO_LIMITS, least_span: float = 0.01) -> Quantization:
        """One that holds most of `real`. Some scales are powers of two, which makes ties."""
        low, high = np.clip([min(real.min(), 0), max(real.max(), 0)], *limits)
        scale = max(high - low, least_span) / 255 * self.rng.uniform(0.8, 1.6)
        scale = 2.0 ** np.round(np.log2(scale)) if self.chance(0.3) else scale
        dtype = self.pick(*EIGHT_BIT)
        above_least = self.pick(128, *[min(255, round(-low / scale))] * 3)
        return Quantization(float(scale), np.iinfo(dtype).min + above_least, dtype)

    def real(self, x: str) -> NDArray[np.float32]:
        return self.scales[x].dequantize(self.values[x])

    def input(self, shape: Shape, like: str | None = None) -> str:
        """A new input of the graph, with the quantization of the tensor `like`, or any."""
        name = f"x{len(self.feed)}"
        self.feed[name] = self._draw(name, shape, like)
        return name

    def operand(self, shape: Shape) -> str:
        """A new input, or a constant."""
        if self.chance(0.6):
            return self.input(shape)
        name = self._name()
        self.operators.append(Constant(name, (), (name,), self._draw(name, shape, None)))
        return name

    def apply(self, reads: Sequence[str], *stages: Stage, to: Quantization | None = None) -> str:
        """The result of `stages`, one after another. Unless `to` is given it has the quantization of its input."""
        if not stages:
            return reads[0]
        name = self._name()
        for operator in chain(name, tuple(reads), name, stages):
            operator.run(self.values)
            self.operators.append(operator)
        if self.values[name].dtype in EIGHT_BIT and (scale := to or self.scales.get(reads[0])):
            self.scales[name] = scale
        return name

    def graph(self, *outputs: str) -> Graph:
        ports = tuple(Port(name, x.dtype, x.shape) for name, x in self.feed.items())
        return Graph(ports, tuple(dict.fromkeys(outputs)), tuple(self.operators), self.scales, sha256="")

    def _name(self) -> str:
        return f"t{len(self.values)}"

    def _draw(self, name: str, shape: Shape, like: str | None) -> NDArray[Any]:
        """Levels that use every plane, or only the low ones, or that are mostly the zero point."""
        scale = self.scales[like] if like else self.quantization(np.array([self.pick(0, -1, -0.3), 1]))
        ends = np.iinfo(scale.dtype)
        if self.extreme:
            levels = self.rng.choice([ends.min, ends.max], shape, p=self.pick((0.02, 0.98), (0.98, 0.02), (0.5, 0.5)))
        elif self.chance(0.5):
            levels = self.rng.integers(ends.min, ends.max + 1, shape)
        else:
            sizes = 2.0 ** self.rng.uniform(-3, 7, [self.pick(1, size) for size in shape])
            levels = np.rint(scale.zero_point + sizes * self.rng.normal(size=shape))
        self.scales[name], self.values[name] = scale, levels.clip(ends.min, ends.max).astype(scale.dtype)
        return self.values[name]
