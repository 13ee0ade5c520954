"""`verify` on a small NPU: it passes, and finds planted faults."""

from dataclasses import replace

import numpy as np
import pytest

from dexgen.design import Design
from dexgen.errors import CheckFailed
from dexgen.flows import generate
from dexgen.generated import open_generated
from dexgen.npu.design import npu_of
from dexgen.verify.npu import suites
from dexgen.verify.npu.checking import clocks_of, play
from dexgen.verify.npu.players import CocotbNpu, VerilatedNpu
from dexgen.verify.npu.stimulus.networks import random_networks
from dexgen.verify.sim.cosim import Cosimulation

SMALL = Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16)
NPU = npu_of(SMALL)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    generate(SMALL, folder := tmp_path_factory.mktemp("npu") / "my npu")
    return open_generated(folder)


@pytest.fixture(scope="module")
def stimulus():
    return suites.Suites(NPU, 0)


def test_it_passes_every_suite_with_resets_in_each_simulator(dexgen, generated):
    report = dexgen("verify", generated.folder, "--json").json
    assert report["passed"] and report["programs"] > 400
    assert {"layers", "operators", "large", "approximations", "exits", "errors", "resets"} < set(report["suites"])
    assert [run["resets"] > 0 for run in report["runs"].values()] == [True] * 3


@pytest.mark.parametrize(
    ("module", "old", "new", "case", "cause"),
    [
        ("store_engine", "assign beat_data = ", "assign beat_data = 1 ^ ", "", "bytes of the arena differ"),
        ("store_engine", "assign beat_data = ", "assign beat_data = 1'bx ^ ", "", "m_axi_wdata was unknown"),
        ("out_of_range_3_1_4", "assign wrong = ", "assign wrong = 0 && ", "digits 5", "and not COMMAND"),
    ],
)
def test_a_fault_in_the_verilog_is_found(generated, stimulus, module, old, new, case, cause):
    text = generated.sources[file := f"dexgen_npu_{module}.v"]
    assert old in text
    bench = Cosimulation(
        "iverilog", {**generated.sources, file: text.replace(old, new)}, generated.top, generated.ports
    )
    episodes = [own[:1] for own in stimulus.episodes() if case in own[0].what] if case else [(stimulus.sound,)]
    assert cause in play(NPU, CocotbNpu(bench), [min(episodes, key=clocks_of)], timed=False).failure


def with_counter(case, name, factor):
    counters = case.model.counters | {name: int(case.model.counters[name] * factor)}
    return replace(case, model=replace(case.model, counters=counters))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda case: with_counter(case, "clocks", 1.06), "`clocks` is"),
        (lambda case: with_counter(case, "array_clocks", 2), "`array_clocks` is"),
        (lambda case: replace(case, bound=50), "over the bound"),
        (lambda case: replace(case, written=np.zeros_like(case.written)), "no store covers it"),
        (lambda case: replace(case, run=replace(case.run, patience=50)), "no interrupt within 50 clocks"),
    ],
)
def test_a_run_that_is_not_as_expected_fails(generated, stimulus, spoil, cause):
    assert cause in play(NPU, VerilatedNpu(generated), [(spoil(stimulus.sound),)]).failure


def test_a_network_that_is_compiled_wrongly_fails(stimulus, monkeypatch):
    right = suites.run_network
    monkeypatch.setattr(suites, "run_network", lambda *given: {name: ~y for name, y in right(*given).items()})
    with pytest.raises(CheckFailed, match="does not give the reference's"):
        stimulus.network(next(random_networks(NPU, 0)))
