import json
from dataclasses import replace

import numpy as np
import pytest

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows import calibrate, infer
from dexgen.flows.network.network import load_network
from dexgen.flows.network.plan import Plan, Setting, load_plan, save_plan

NPU = Design(shell="npu", groups=8, lanes=16, sram_kib=16)


@pytest.fixture(scope="module")
def plan(toy):
    return calibrate(toy / "int8.onnx", toy / "data.npz", NPU, sign=["logits"], budget=6)


def test_the_npu_gives_the_dice_that_calibration_reported_in_fewer_clocks(toy, plan, tmp_path):
    save_plan(plan, tmp_path / "plan.json")
    assert load_plan(tmp_path / "plan.json").design == NPU
    data, reported = np.load(toy / "data.npz"), plan.record["held_out"]["plans"]
    runs = {}
    for design in (NPU, Design("parallel", shell="npu", groups=16, lanes=3)):
        runs[design] = infer(toy / "int8.onnx", data["x"][12:], design, plan=tmp_path / "plan.json")
        found, truth = runs[design].outputs["logits"], data["y"][12:]
        dice = [200 * (found[:, c] & truth[:, c]).sum() / (int(found[:, c].sum()) + truth[:, c].sum()) for c in (0, 1)]
        assert dice == pytest.approx(reported["per_layer"]["scores"])
    exact = infer(toy / "int8.onnx", data["x"][12:], NPU, sign=["logits"])
    assert any(setting.skip for setting in plan.layers.values())
    assert runs[NPU].total.clocks < exact.total.clocks
    assert reported["exact"]["effort"] == pytest.approx(exact.total.clocks, rel=0.03)
    assert reported["per_layer"]["effort"] == pytest.approx(runs[NPU].total.clocks, rel=0.06)


def test_energy_is_another_objective(toy, plan, dexgen, tmp_path):
    options = "--shell", "npu", "--groups", 8, "--lanes", 16, "--sram-kib", 16, "--sign", "logits", "--budget", 6
    command = "calibrate", toy / "int8.onnx", toy / "data.npz", "-o", tmp_path / "plan.json"
    dexgen(*command, *options, "--objective", "Energy")
    record = json.loads((tmp_path / "plan.json").read_text())["record"]
    efforts = [each["calibration"]["plans"]["exact"]["effort"] for each in (record, plan.record)]
    assert record["objective"] == "energy" and efforts[0] > 2 * efforts[1]  # Picojoules, and clocks.
    assert "settings of an NPU" in dexgen(*command, "--objective", "energy", status=2).stderr


@pytest.mark.parametrize(
    ("setting", "design", "message"),
    [
        (Setting(skip=8), NPU, "skips at most 7 planes"),
        (Setting(skip=1, learned=[{"offsets": [1]}, {}]), NPU, "an entry for each group"),
        (Setting(skip=1, learned=[{"offsets": [1, 2, 3] * 99}]), NPU, "offsets for .* must be a number"),
        (Setting(skip=1, learned=[{"gain": "much"}]), NPU, "gain for .* must be a number"),
        (Setting(prune=9), NPU.replace(policies="skip"), "needs the prune policy"),
        (Setting(skip=1), Design("stream"), "made for an NPU, not the stream engine"),
    ],
)
def test_a_plan_that_does_not_suit_is_refused(toy, plan, setting, design, message):
    edited = replace(plan, layers={next(iter(plan.layers)): setting})
    with pytest.raises(BadInput, match=message):
        infer(toy / "int8.onnx", np.load(toy / "data.npz")["x"][:1], design, plan=edited)


def test_a_bare_engines_plan_is_refused(toy):
    bare = Plan.uniform(load_network(toy / "int8.onnx"), Design("stream"), 9, None)
    with pytest.raises(BadInput, match="made for the stream engine, not an NPU"):
        infer(toy / "int8.onnx", np.load(toy / "data.npz")["x"][:1], NPU, plan=bare)
