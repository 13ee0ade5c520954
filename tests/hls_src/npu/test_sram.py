"""The Verilog of the SRAM's port under Icarus: priority, latency, rotation, and the end of the memory."""

import json
from pathlib import Path

import pytest

from dexgen.npu.shape import READ_LATENCY, WEIGHT_LATENCY, Npu
from dexgen.npu.sram import READERS, WRITERS, sram
from dexgen.verify.sim.cosim import Cosimulation


def played(npu, edit=lambda text: text):
    top = sram(npu)
    sources = {**top.sources(), f"{top.name}.v": edit(top.verilog)}
    settings = {"word": npu.word_bytes, "size": npu.sram_bytes, "clocks": 500}
    settings["latency"] = dict.fromkeys(READERS, READ_LATENCY) | {"weight": WEIGHT_LATENCY}
    inputs = {"bench.json": json.dumps({**settings, "writers": WRITERS, "readers": READERS})}
    simulation = Cosimulation("iverilog", sources, top.name, list(top.ports.values()))
    with simulation.run_test(Path(__file__).with_name("sram_bench.py"), inputs, ["seen.json"]) as step:
        return json.loads((step / "seen.json").read_text())


@pytest.mark.parametrize(("groups", "sram_kib"), [(8, 16), (32, 17)])
def test_any_bytes_at_any_address_read_back_and_no_others_are_touched(groups, sram_kib):
    seen = played(Npu(groups=groups, sram_kib=sram_kib))
    assert seen["wrong"] == 0 and seen["bytes"] > 100 * groups
    assert seen["flagged"] == seen["beyond"] > 10
    assert all(seen[client] > 10 for client in (*WRITERS, *READERS))


def test_a_word_that_wraps_to_the_wrong_line_is_found():
    assert played(Npu(groups=8, sram_kib=16), lambda text: text.replace("(line + 1)", "line"))["wrong"] > 0
