"""A whole perceptron in hardware, as the paper builds it: every neuron is there, and layers are wired to layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from dexgen.design import Design
from dexgen.verify.engines.isc import Model, driver
from dexgen.verify.engines.isc.job import StreamJob
from dexgen.verify.job import Ints, Result
from dexgen.verify.sim.player import VerilatorPlayer


class ResidentNetwork:
    """The streams of `design`, on `widths`: the inputs, and each layer's neurons. Its bits are `infer`'s."""

    def __init__(self, design: Design, widths: Sequence[int]) -> None:
        self._model = Model(design, tuple(widths))
        self.shape = self._model.shape

    @property
    def loading_clocks(self) -> int:
        return 1 + sum(count * (self.shape.segments(fan_in) + 1) for fan_in, count in pairwise(self.shape.widths))

    def running_clocks(self, lengths: Ints) -> int:
        """Of samples whose streams count so many steps each, from the first step until all is idle again."""
        return int(driver.issued_steps(self.shape, lengths).sum()) + self.shape.latency

    @cached_property
    def _player(self) -> VerilatorPlayer:
        from dexgen.engines.isc.hardware import accelerator

        top = accelerator(self.shape)
        return VerilatorPlayer(top.sources(), top.name, list(top.ports.values()))

    def run(self, layers: Sequence[StreamJob]) -> Result:
        """The last layer's result from the RTL, for the first layer's inputs."""
        trace = self._player.play(driver.resident_program(self.shape, layers))
        return self._model.collect(replace(layers[-1], batch=None), trace)
