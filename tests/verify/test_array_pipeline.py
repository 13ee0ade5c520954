"""The options that fit `stream` and `parallel` to an FPGA change no value, and their clocks are modelled."""

import numpy as np
import pytest

from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.verify.checking import Checker
from dexgen.verify.engines import model_of
from dexgen.verify.sim.cosim import Cosimulation, Episode


@pytest.mark.parametrize(
    "design",
    [
        Design("stream", groups=3, lanes=5, tile=2, pipeline=3, policies="none"),
        Design("stream", groups=2, lanes=3, tile=4, pipeline=1, coding="twos-complement"),
        Design("parallel", groups=2, lanes=3, tile=2, banks=2, pipeline=2, coding="multipliers"),
    ],
    ids=["late result", "exits", "multipliers"],
)
def test_against_the_reference(design):
    top, model = top_module(design, "fpga"), model_of(design)
    ports = list(top.ports.values())
    bench, checker = Cosimulation("iverilog", top.sources(), top.name, ports), Checker(model, seed=0)
    assert checker.on_cocotb(bench, 300).mismatch is None

    job = model.part(next(job for _, job in checker.jobs if job.mode == "relu"), np.arange(5), slice(0, 2))
    results = bench.play([Episode(model.program(job))]).traces[0].channels["out"]
    assert results["clock"][-1] + 1 == model.run(job).clocks
