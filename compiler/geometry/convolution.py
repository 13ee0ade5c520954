"""Convolutions: plain, grouped, depthwise and transposed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry.window import Shape, Window, padded, split_padding
from dexgen.errors import BadInput


@dataclass(frozen=True)
class Convolution:
    """A window lists channel after channel, each with its taps. It is depthwise if `groups` is `channels`."""

    channels: int
    filters: int
    groups: int
    window: Window

    def __post_init__(self) -> None:
        if self.groups < 1 or self.channels % self.groups or self.filters % self.groups:
            raise ValueError(f"its {self.channels} channels and {self.filters} filters make no {self.groups} groups")

    @property
    def kernel(self) -> Shape:
        return self.window.kernel

    @property
    def fan_in(self) -> int:
        return self.channels // self.groups * math.prod(self.kernel)

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) != len(self.kernel) + 2 or shape[self.window.channel_axis] != self.channels:
            raise BadInput(f"takes {self.channels} channels in {len(self.kernel)}-D, not a shape of {shape}")
        return self.window.shape(shape[0], self.filters, self.window.output_space(shape))

    def keeps_first_axis(self, shape: Shape) -> bool:
        return True

    def windows(self, shape: Shape) -> int:
        return math.prod(self.output_shape(shape)) // self.filters

    def view(self, inputs: Sequence[NDArray[Any]], fill: int) -> NDArray[Any]:
        """(images, *output space, channels, *kernel), with `fill` in the padding."""
        return self.window.view(np.concatenate(inputs), fill)

    def arrange(self, values: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """The output tensor for an input of `shape`, from (windows, filters)."""
        return self.window.laid_out(values.reshape(shape[0], *self.window.output_space(shape), self.filters))


@dataclass(frozen=True)
class TransposedConvolution:
    """A transposed convolution as a plain one of stride 1, so that no zeros are put between its inputs.

    Along an axis of stride s, output `q * s + r` is the sum over j of input `q - j` times tap `r + j * s`. So each
    of the `outputs` channels has a filter for each phase r, with every s-th tap, and their results interleave.
    `window` is the file's: its padding is cut from the output. `output_space`, if given, sets that padding.
    """

    channels: int
    outputs: int
    groups: int
    window: Window
    output_padding: Shape
    output_space: Shape = ()

    @property
    def phases(self) -> int:
        return math.prod(self.window.strides)

    @property
    def filters(self) -> int:
        return self.outputs * self.phases

    @property
    def kernel(self) -> Shape:
        return tuple(-(-reach // stride) for reach, stride in zip(self.window.reach, self.window.strides, strict=True))

    @property
    def fan_in(self) -> int:
        return self.channels // self.groups * math.prod(self.kernel)

    def by_phase(self, weights: NDArray[Any]) -> NDArray[Any]:
        """(filters, fan-in), from weights of (outputs, channels of a group times the file's kernel)."""
        rank, axes = len(self.kernel), list(zip(self.kernel, self.window.strides, strict=True))
        taps = np.zeros((self.outputs, self.channels // self.groups, *(k * s for k, s in axes)), weights.dtype)
        places = (slice(0, reach, step) for reach, step in zip(self.window.reach, self.window.dilations, strict=True))
        taps[:, :, *places] = weights.reshape(self.outputs, -1, *self.window.kernel)
        tap_axes = tuple(range(2, 2 + 2 * rank, 2))
        split = np.flip(taps.reshape(*taps.shape[:2], *sum(axes, ())), tap_axes)
        return split.transpose(0, *(axis + 1 for axis in tap_axes), 1, *tap_axes).reshape(self.filters, self.fan_in)

    def spans(self, shape: Shape) -> list[range]:
        """Along each axis of space, the outputs that are kept."""
        window, rank, spans = self.window, len(self.kernel), []
        if len(shape) != rank + 2 or shape[window.channel_axis] != self.channels:
            raise BadInput(f"takes {self.channels} channels in {rank}-D, not a shape of {shape}")
        for axis, size in enumerate(window.space(shape)):
            whole = (size - 1) * window.strides[axis] + window.reach[axis] + self.output_padding[axis]
            if self.output_space or "SAME" in window.auto_pad:
                wanted = self.output_space[axis] if self.output_space else size * window.strides[axis]
                first = split_padding(max(whole - wanted, 0), window.auto_pad)[0]
                spans.append(range(first, first + wanted))
            else:
                spans.append(range(window.pads[axis], whole - window.pads[rank + axis]))
        if not all(spans):
            raise BadInput(f"leaves no output of an input of {shape}")
        return spans

    def plain(self, shape: Shape) -> Convolution:
        """The convolution that gives the phases of the outputs that are kept."""
        axes = list(zip(self.spans(shape), self.window.strides, self.kernel, self.window.space(shape), strict=True))
        before = (taps - 1 - span[0] // stride for span, stride, taps, _ in axes)
        after = (span[-1] // stride + 1 - size for span, stride, _, size in axes)
        ones = (1,) * len(axes)
        window = replace(self.window, kernel=self.kernel, strides=ones, dilations=ones, auto_pad="NOTSET")
        return Convolution(self.channels, self.filters, self.groups, replace(window, pads=(*before, *after)))

    def output_shape(self, shape: Shape) -> Shape:
        return self.window.shape(shape[0], self.outputs, [len(span) for span in self.spans(shape)])

    def keeps_first_axis(self, shape: Shape) -> bool:
        return True

    def windows(self, shape: Shape) -> int:
        return self.plain(shape).windows(shape)

    def view(self, inputs: Sequence[NDArray[Any]], fill: int) -> NDArray[Any]:
        return self.plain(inputs[0].shape).view(inputs, fill)

    def arrange(self, values: NDArray[Any], shape: Shape) -> NDArray[Any]:
        space, strides = self.plain(shape).window.output_space(shape), self.window.strides
        rank = len(space)
        order = (index for axis in range(rank) for index in (1 + axis, rank + 2 + axis))
        phases = values.reshape(shape[0], *space, self.outputs, *strides).transpose(0, *order, rank + 1)
        images = phases.reshape(shape[0], *np.multiply(space, strides), self.outputs)
        cuts = [(-(span[0] % s), span[-1] % s + 1 - s) for span, s in zip(self.spans(shape), strides, strict=True)]
        return self.window.laid_out(padded(images, [(0, 0), *cuts, (0, 0)], 0))
