"""The driver of the front end. Tensors are int8, (rows, columns, channels)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dexgen.errors import BadInput
from dexgen.shell.registers import Operation
from dexgen.shell.shape import VECTOR_BYTES, Shape
from dexgen.verify.shell.device import Device, Outcome, Transfer, padded_to
from dexgen.verify.shell.reference import Int8s, Rescale

_LATENCY = {Operation.UPSAMPLE: 11, Operation.ADD: 9}  # The check, the pipeline and the last beat.


def _vectors(channels: int) -> int:
    return -(-channels // VECTOR_BYTES)


@dataclass(frozen=True)
class Mix:
    """One operation of the front end. For an upsampling the tensors must fit the line buffers."""

    operation: Operation
    a: Int8s
    scale_a: Rescale
    b: Int8s
    scale_b: Rescale

    @property
    def _output_shape(self) -> tuple[int, int, int]:
        (rows, columns, channels), channels_b = self.a.shape, self.b.shape[2]
        if self.operation == Operation.ADD:
            return rows, columns, _vectors(channels) * VECTOR_BYTES
        return 2 * rows, 2 * columns, (_vectors(channels) + _vectors(channels_b)) * VECTOR_BYTES

    @property
    def clocks(self) -> int:
        """When nothing stalls: one for each vector in and each out, which in an addition go together."""
        out = int(np.prod(self._output_shape)) // VECTOR_BYTES
        return out + (0 if self.operation == Operation.ADD else out // 4) + _LATENCY[self.operation]

    def transfer(self, shape: Shape) -> Transfer:
        descriptor = dict(zip(("height", "width", "channels"), self.a.shape, strict=True))
        descriptor |= {"operation": self.operation, "channels_b": self.b.shape[2]}
        for side, scale in (("a", self.scale_a), ("b", self.scale_b)):
            descriptor |= {f"{name}_{side}": value for name, value in scale._asdict().items()}
        a, b = (padded_to(padded_to(x, VECTOR_BYTES).ravel(), shape.bus_bytes).tobytes() for x in (self.a, self.b))
        return Transfer(descriptor, a, b)

    def gather(self, outcome: Outcome) -> Int8s:
        packet = outcome.payload(int(np.prod(self._output_shape)))
        out, channels = np.frombuffer(packet, np.int8).reshape(self._output_shape), self.a.shape[2]
        b_first = _vectors(channels) * VECTOR_BYTES
        return np.concatenate([out[..., :channels], out[..., b_first:][..., : self.b.shape[2]]], axis=2)


class FrontEnd:
    """Runs the front end of `device`. `clocks` adds up what its operations took."""

    def __init__(self, shape: Shape, device: Device) -> None:
        if not shape.line_depth:
            raise BadInput("this design has no front end: its front_end_kib is 0")
        self.shape, self.device, self.clocks = shape, device, 0

    def _run(self, mixes: Sequence[Mix]) -> list[Int8s]:
        outcomes = self.device.run([mix.transfer(self.shape) for mix in mixes])
        self.clocks += sum(outcome.fields["clocks"] for outcome in outcomes)
        return [mix.gather(outcome) for mix, outcome in zip(mixes, outcomes, strict=True)]

    def add(self, a: Int8s, multiplier_a: int, b: Int8s, multiplier_b: int, shift: int) -> Int8s:
        """`(a * multiplier_a + b * multiplier_b) / 2**shift`, rounded half to even and saturated."""
        _check(a, b, alike=3)
        return self._run([Mix(Operation.ADD, a, Rescale(multiplier_a, shift), b, Rescale(multiplier_b))])[0]

    def upsample(self, a: Int8s, scale_a: Rescale, b: Int8s | None = None, scale_b: Rescale | None = None) -> Int8s:
        """`a` and `b` rescaled, joined along their channels and upsampled by two."""
        b, scale_b = a[..., :0] if b is None else b, scale_b or Rescale()
        _check(a, b, alike=2)
        if -(-a.shape[1] // 2) * (_vectors(a.shape[2]) + _vectors(b.shape[2])) <= self.shape.line_depth:
            return self._run([Mix(Operation.UPSAMPLE, a, scale_a, b, scale_b)])[0]
        return np.concatenate(
            [self._in_strips(x, scale) for x, scale in ((a, scale_a), (b, scale_b)) if x.size], axis=2
        )

    def _in_strips(self, x: Int8s, scale: Rescale) -> Int8s:
        """Channels are independent; a strip of columns needs one more on either side."""
        (rows, columns, channels), depth = x.shape, self.shape.line_depth
        width = columns if columns <= 2 * depth else 2 * depth - 2
        together = max(1, depth // -(-columns // 2)) * VECTOR_BYTES
        places = [(left, first) for left in range(0, columns, width) for first in range(0, channels, together)]
        parts = [x[:, max(left - 1, 0) : left + width + 1, first : first + together] for left, first in places]
        out = np.empty((2 * rows, 2 * columns, channels), np.int8)
        strips = self._run([Mix(Operation.UPSAMPLE, part, scale, part[..., :0], Rescale()) for part in parts])
        for (left, first), strip in zip(places, strips, strict=True):
            out[:, 2 * left : 2 * (left + width), first : first + together] = strip[:, 2 * bool(left) :][:, : 2 * width]
        return out


def _check(a: Int8s, b: Int8s, alike: int) -> None:
    for x in (a, b):
        if x.dtype != np.int8 or x.ndim != 3:
            raise BadInput(f"the front end takes int8 (rows, columns, channels), not {x.dtype} of shape {x.shape}")
    if a.shape[:alike] != b.shape[:alike] or not a.size:
        raise BadInput(f"the front end cannot combine tensors of shapes {a.shape} and {b.shape}")
