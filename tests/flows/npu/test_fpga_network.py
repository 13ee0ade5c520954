"""An NPU as an FPGA has it. Mapping one takes a minute, so the benchmarks do that, and these replay its Verilog."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from dexgen.blocks.storage import CLOCK_GATE
from dexgen.design import Design
from dexgen.errors import CheckFailed
from dexgen.flows import generate
from dexgen.flows.fpga.network import Workload
from dexgen.flows.fpga.sources import fpga_sources
from dexgen.generated import open_generated
from dexgen.npu.shape import Memory

DESIGN = Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16, policies="none")


@pytest.fixture(scope="module")
def folder(builder, tmp_path_factory):
    folder, b = tmp_path_factory.mktemp("fpga"), builder(("N", 3, 6, 6))
    onnx.save(b.model(b.qdq(b("Conv", b.qdq("x", 0.02), b.weights(10, 3, 3, 3)), 0.05)), folder / "m.onnx")
    np.save(folder / "x.npy", np.random.default_rng(0).standard_normal((2, 3, 6, 6)).astype(np.float32))
    generate(DESIGN, folder / "npu")
    return folder


def test_the_fpga_verilog_gives_the_simulators_outputs_and_clocks_and_a_difference_is_caught(folder):
    generated = open_generated(folder / "npu")
    netlist = replace(generated, sources=fpga_sources(generated))
    assert f"{CLOCK_GATE}.v" in generated.sources.keys() - netlist.sources.keys()
    workload = Workload.of(DESIGN, folder / "m.onnx", folder / "x.npy", Memory(4, 10))
    workload.replay(netlist)
    total = workload.simulated.total
    assert workload.summary(50)["inferences_per_s"] == pytest.approx(2 * 50e6 / total.clocks)

    with pytest.raises(CheckFailed, match="of sample 1 is not the simulator's"):
        replace(workload, outputs=workload.outputs[:1] * 2).replay(netlist)
    slower = replace(workload.simulated, total=total._replace(clocks=total.clocks + 1))
    with pytest.raises(CheckFailed, match=f"clocks are {total.clocks:,}, and the simulator's {total.clocks + 1:,}"):
        replace(workload, simulated=slower).replay(netlist)


def test_a_network_that_cannot_be_replayed_is_refused_before_mapping(dexgen, folder):
    model, inputs = ("--model", folder / "m.onnx"), ("--input", folder / "x.npy")
    for options in (model, inputs, ("--memory-latency", 4)):
        assert "give both `--model` and `--input`" in dexgen("fpga", folder / "npu", *options, status=2).stderr
    generate(Design("mma", groups=1, lanes=2), folder / "engine")
    assert "is not an NPU" in dexgen("fpga", folder / "engine", *model, *inputs, status=2).stderr
    assert not list(folder.glob("*/fpga"))
