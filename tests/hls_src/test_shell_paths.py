"""AXI forbids a path from an input to an output within a clock. Yosys's netlist of each shell has none."""

import pytest

from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.shell.adapters import adapted
from dexgen.support.tools import require, run_step

SMALL = {"groups": 1, "lanes": 9, "shell": "axi", "bus": 128, "buffer_kib": 3, "front_end_kib": 1}
# Only flip-flops end a path: it runs on through latches, and from any input of a cell to all its outputs.
SCRIPT = "hierarchy -check -top {top}; proc; flatten; tee -q -o reached.txt select -list {inputs} %co*:-$dff o:* %i"


def outputs_reached(top, sources, inputs="i:*"):
    command = [require("yosys"), "-q", "-p", SCRIPT.format(top=top.name, inputs=inputs), *sources]
    listed = (run_step("paths", [command], sources, ["reached.txt"]) / "reached.txt").read_text()
    return {line.split("/")[-1] for line in listed.split()}


@pytest.mark.parametrize("engine", sorted(adapted()))
def test_no_input_of_a_shell_reaches_an_output_within_a_clock(engine):
    top = top_module(Design(engine, **SMALL))
    assert outputs_reached(top, top.sources()) == set()


def test_no_input_of_an_npu_reaches_an_output_within_a_clock():
    """Its write data comes out of latches, which the clock opens through gates that have a test enable."""
    top = top_module(Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16))
    sources, file, inputs = top.sources(), "dexgen_npu_transfers.v", "i:* i:clk %d i:test_enable %d"
    assert outputs_reached(top, sources, inputs) == set()
    assert sources[file].count("m_axi_bready = 1'h1") == 1
    sources[file] = sources[file].replace("m_axi_bready = 1'h1", "m_axi_bready = m_axi_bvalid")
    assert outputs_reached(top, sources, inputs) == {"m_axi_bready"}


def test_a_planted_path_is_found():
    top = top_module(Design("dex", **SMALL))
    sources, file = top.sources(), "dexgen_front_source_16.v"
    assert sources[file].count("wanted && may_step") == 1
    sources[file] = sources[file].replace("wanted && may_step", "wanted && step")
    assert outputs_reached(top, sources) == {"s_axis_activations_tready", "s_axis_weights_tready"}
