"""`power` and `project` on a small NPU, and the model that stands in for the gates."""

import numpy as np
import onnx
import pytest
from onnx_builder import Builder

from dexgen.compiler.npu.scheduling import estimate
from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows import generate, power, project
from dexgen.flows.npu.energy import replay
from dexgen.flows.npu.energy.model import counted_energy, estimated_energy
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Memory

DESIGN = Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16, bus=32)
MEMORY = Memory(4, 20)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A convolution of several passes and slices, a pooling and a depthwise layer."""
    build, folder = Builder([1, 4, 6, 8]), tmp_path_factory.mktemp("network")
    x = build("Conv", build.qdq("x"), build.weights(8, 4, 3, 3), pads=[1] * 4)
    x = build.qdq(build("MaxPool", build.qdq(build("Relu", x), 8.0), kernel_shape=[2, 2], strides=[2, 2]), 8.0)
    y = build.qdq(build("Conv", x, build.weights(8, 1, 3, 3), group=8, pads=[1] * 4), 16.0)
    onnx.save(build.model(y), folder / "model.onnx")
    np.save(folder / "x.npy", build.input())
    return {"model": folder / "model.onnx", "inputs": folder / "x.npy"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    generate(DESIGN, folder := tmp_path_factory.mktemp("an npu"))
    return folder


@pytest.fixture(scope="module")
def whole(folder, work):
    return power(folder, **work, memory=MEMORY, whole=True)


def test_the_parts_add_up_and_follow_the_constants(whole):
    report, counts = whole.as_dict(), whole.inference.total
    assert report["sources"] == {"logic_j": "gates", "sram_j": "constants", "external_j": "constants"}
    assert report["energy_j"] == pytest.approx(report["logic_j"] + report["sram_j"] + report["external_j"])
    assert report["energy_j"] == pytest.approx(sum(row["energy_j"] for row in report["layers"]))
    assert report["logic_j"] == pytest.approx(sum(row["energy_j"] for row in report["blocks"]))
    assert len(report["blocks"]) == 11 and min(row["dynamic_j"] for row in report["blocks"]) > 0
    assert report["external_j"] == pytest.approx(80e-12 * counts.external_bytes)
    assert report["sram_read_j"] == pytest.approx(5e-12 * report["sram_word_bytes_read"])
    commands = sum(len(program.encode()) for program in whole.inference.compiled.programs)
    at_power_up = report["sram_word_bytes_written"] - 8 * counts.bank_writes - commands
    assert 0 <= at_power_up <= 32


def test_samples_agree_with_every_clock(whole, folder, work, dexgen):
    options = "--memory-bytes-per-clock", 4, "--memory-latency", 20, "--samples", 16
    sampled = dexgen("power", folder, "--model", work["model"], "--input", work["inputs"], *options, "--json").json
    assert sampled["samples"] == 5 * 16 and 0 < sampled["error_j"] < 0.03 * whole.logic_j
    assert sampled["logic_j"] == pytest.approx(whole.logic_j, rel=0.04)
    assert sampled["sram_j"] == pytest.approx(whole.sram_j, rel=0.01)


def test_a_slice_that_goes_wrong_is_found(folder, work, monkeypatch):
    places = replay._sram_places
    monkeypatch.setattr(replay, "_sram_places", lambda *arguments: places(*arguments)[::-1])
    with pytest.raises(CheckFailed, match="disagree"):
        power(folder, **work, samples=1)


def test_the_model_is_near_the_gates(whole):
    run, npu = whole.inference, npu_of(DESIGN)
    (stages,), lowered = run.compiled.lowered.segments, run.compiled.lowered
    counted = np.sum([counted_energy(s, own.counts, npu) for s, own in zip(stages, run.layers, strict=True)], axis=0)
    assert counted == pytest.approx([whole.logic_j, whole.sram_j, whole.external_j], rel=0.25)
    quick = estimated_energy(stages, estimate(lowered.segments, lowered.shared, npu, MEMORY), npu)
    assert quick.energy_j == pytest.approx(whole.energy_j, rel=0.25)


def test_a_projection_keeps_the_margins_and_has_no_flat_terms(work, tmp_path):
    (tmp_path / "slow.toml").write_text("clock_mhz = 250\nexternal_gb_per_s = 1\nexternal_latency_clocks = 20")
    report = project(
        **work, design=DESIGN, constants=tmp_path / "slow.toml", engine_area_mm2=0.1, engine_energy_mj=0.001
    )
    assert report["external_memory"] == {"bytes_per_clock": 4, "latency": 20} and "paper" not in report
    assert report["latency_ms"] == pytest.approx(report["clocks"] / 250e3)
    assert report["area_mm2"] == pytest.approx(1.08 * (0.1 + 3.3 * report["sram_mib"])) and report["sram_mib"] > 1 / 64
    assert report["terms"]["energy_mj"]["logic"] == pytest.approx(1.1e-3)
    assert list(report["terms"]["energy_mj"]) == ["logic", "sram_reads", "sram_writes", "sram_leakage", "external"]


def test_work_that_does_not_suit_the_design_is_refused(folder, small, work):
    with pytest.raises(BadInput, match="an NPU takes a model"):
        power(folder, {"x": np.ones((1, 4), np.int8), "w": np.ones((1, 4), np.int8)})
    with pytest.raises(BadInput, match="--batch"):
        power(folder, **work, batch=2)
    with pytest.raises(BadInput, match="only an NPU has external memory"):
        power(small, **work, memory=MEMORY)
