"""A design with a shell as a backend: the model of it, or a device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from dexgen.design import Design
from dexgen.errors import CheckFailed
from dexgen.shell.shape import Shape
from dexgen.verify.backends import Backend, check_thresholds
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job, Result
from dexgen.verify.passes import pass_jobs
from dexgen.verify.shell.adapters import adapter_of
from dexgen.verify.shell.convolution import Convolution
from dexgen.verify.shell.device import Device
from dexgen.verify.shell.picture import Picture
from dexgen.verify.shell.weights import Scales


class ShellBackend(Backend):
    """`clocks` are those for which the shell is busy. With no `device`, the model answers."""

    def __init__(self, design: Design, device: Device | None = None) -> None:
        super().__init__(design)
        self.shape, self.adapter, self.device = Shape.of(design), adapter_of(model_of(design.core)), device

    def schedule(self, job: Job, pictures: Sequence[Picture] = (), scales: Scales | None = None) -> Convolution:
        return Convolution(self.shape, self.adapter, job, pictures, scales)

    def _run_pass(self, job: Job) -> Result:
        return self._finish(self.schedule(job))[0]

    def convolve(
        self, job: Job, pictures: Sequence[Picture] = (), scales: Scales | None = None
    ) -> tuple[Result, NDArray[Any] | None]:
        """Run a job whose windows are those of `pictures`; with `scales`, its requantized results come too.

        A job of several passes gives none: its partial sums must be added up first.
        """
        check_thresholds(self.model, job.thresholds)
        only, *more = pass_jobs(job, self.model.capacity)
        if more:
            return self.run(job), None
        # A weight of -128 takes two lanes, and the window generator fills each lane once.
        return self._finish(self.schedule(only, pictures if only.fan_in == job.fan_in else (), scales))

    def _finish(self, convolution: Convolution) -> tuple[Result, NDArray[Any] | None]:
        got = convolution.gather(self.device.run(convolution.transfers())) if self.device else convolution.predict()
        if got.result is not None:
            return got.result, got.levels
        # Bytes do not say which transaction took which exit. The reference does, if the counters agree with it.
        expected = convolution.predict()
        for name, count in expected.counters.items():
            if name != "clocks" and (got.counters[name] - count) % 2**32:
                raise CheckFailed(f"the shell counted {got.counters[name]:,} {name}, and the reference {count:,}")
        assert expected.result is not None
        return replace(expected.result, clocks=got.counters["clocks"]), got.levels
