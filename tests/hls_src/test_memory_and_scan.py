"""The RAM block, and the test enable that reaches every clock gate."""

import json
import re

import numpy as np
import pytest

from dexgen.blocks.memory import ram
from dexgen.blocks.storage import gated_register
from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.errors import BadInput
from dexgen.flows.generation import generate
from dexgen.generated import open_generated
from dexgen.hdl import scanning
from dexgen.memories import Memory
from dexgen.support.tools import require, run_step


def clocked(top, cases):
    """`q` under Icarus after each rising edge, for each dict of inputs."""
    declared = [f"{'wire' if p.is_output else 'reg'} [{p.width - 1}:0] {p.name};" for p in top.ports.values()]
    steps = [
        " ".join(f"{k} = 'h{v:x};" for k, v in case.items()) + ' clk = 0; #1 clk = 1; #1 $display("%h", q);'
        for case in cases
    ]
    body = [*declared, f"{top.name} dut({', '.join(top.ports)});", "initial begin", *steps, "end"]
    files = {**top.sources(), "bench.v": "\n".join(["module bench;", *body, "endmodule"])}
    icarus = require("iverilog")
    return run_step("test", [[icarus, "-o", "sim", *files], [icarus.beside("vvp"), "sim"]], files).log.split()


def test_a_ram_writes_the_chosen_bytes_and_holds_what_it_read():
    rng, cells, q = np.random.default_rng(0), np.zeros((5, 3), np.uint8), None
    cases = [{"enable": 1, "write": 1, "address": i, "d": 0, "byte_enable": 7} for i in range(5)]
    expected = ["xxxxxx"] * 5
    for enable, write, address, mask, *d in rng.integers(0, [2, 2, 5, 8, 256, 256, 256], (200, 7)).tolist():
        word = int.from_bytes(bytes(d), "little")
        cases.append({"enable": enable, "write": write, "address": address, "d": word, "byte_enable": mask})
        if enable and write:
            cells[address] = np.where(mask >> np.arange(3) & 1, d, cells[address])
        elif enable:
            q = cells[address, ::-1].tobytes().hex()
        expected.append(q or "xxxxxx")
    assert clocked(ram(5, 24), cases) == expected
    assert ram(5, 24).memory == Memory(5, 24, "1rw", byte_enables=True)


def test_a_design_lists_its_memories_and_one_that_did_not_still_has_them(tmp_path):
    generate(Design(groups=1, lanes=8, shell="axi", bus=64, buffer_kib=1, front_end_kib=0), tmp_path)
    listed = open_generated(tmp_path).memories
    assert listed == {"dexgen_memory_1rw_112x8": Memory(112, 8)}
    stored = json.loads((tmp_path / "design.json").read_text())
    del stored["memories"]
    (tmp_path / "design.json").write_text(json.dumps(stored))
    assert open_generated(tmp_path).memories == listed


def test_the_test_enable_opens_a_gate():
    with scanning(True):
        register = gated_register(4)
    cases = [
        {"enable": enable, "test_enable": test, "d": d}
        for enable, test, d in [(1, 0, 1), (0, 0, 2), (0, 1, 3), (0, 0, 4)]
    ]
    assert clocked(register, cases) == ["1", "1", "3", "3"]


@pytest.mark.parametrize("engine", ["dex", "stream", "parallel", "mma", "isc"])
def test_scan_adds_one_port_that_reaches_every_gate_on_both_targets(engine):
    design = Design(engine, groups=2, lanes=4)
    plain, scanned, fpga = top_module(design), *(top_module(design.replace(scan=True), t) for t in ("asic", "fpga"))
    assert list(scanned.ports) == list(fpga.ports) == [*plain.ports, "test_enable"]
    assert "test_enable" not in "".join(plain.sources().values())
    modules = scanned.hierarchy()
    for parent in modules.values():
        placed = re.findall(r"^(\w+) \w+ \($", parent.verilog, re.M)
        gated = sum("dexgen_clock_gate" in modules[name].hierarchy() for name in placed if name in modules)
        assert parent.verilog.count(".test_enable(test_enable)") == gated


def test_scan_is_an_option_that_goes_unsaid_at_its_default():
    assert Design(scan="false") == Design() and "scan" not in Design().as_dict()
    assert Design(**Design(scan=True).as_dict()).scan
    with pytest.raises(BadInput, match="scan must be true or false, not 'maybe'"):
        Design(scan="maybe")
