import csv
import json
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np
import pytest

from dexgen.config import load_design
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows import infer, run_sweep
from dexgen.flows.npu.area import estimated_area
from dexgen.flows.report.units import quantity
from dexgen.flows.sweep.npu import tasks
from dexgen.flows.sweep.reading import read_spec
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Memory

TINY = {"engine": "stream", "groups": 8, "lanes": 16, "tile": 2, "requantizers": 1, "sram_kib": 16, "bus": 32}


class Inline(Executor):
    """Runs tasks here. `answer` may give a task's outcome in its place."""

    def __init__(self, answer=lambda function, task: None):
        self.answer, self.screened = answer, 0

    def submit(self, function, task, *files):
        self.screened += len(task.get("candidates", ()))
        (future := Future()).set_result(self.answer(function, task) or function(task, *files))
        return future


def passing(function, task):
    """Verification has its own tests."""
    if function not in (tasks.screen, tasks.count_planes, tasks.confirm):
        return {"verify": {"passed": True, "transactions": 1, "seed": 0, "tools": {"verilator": "5.1"}}, "seconds": 0}
    return None


@pytest.fixture(scope="module")
def models(classifier):
    model = str(classifier / "model.onnx")
    return [{"model": model, "inputs": str(classifier / "data.npz"), "runs": 3}, model]


@pytest.fixture(scope="module")
def swept(models, tmp_path_factory):
    spec = {"models": models, **TINY, "memory_bytes_per_clock": [1, 4], "limits": {"area_mm2": 0.2}}
    return run_sweep(spec, tmp_path_factory.mktemp("an NPU sweep"), executor=Inline(passing))


def test_the_best_is_built_and_its_figures_are_those_of_the_commands(swept, classifier):
    best, [other] = swept["recommended"], [row for row in swept["points"] if not row["recommended"]]
    assert (best["memory_bytes_per_clock"], best["figures"], other["figures"]) == (4, "confirmed", "estimated")
    assert other["pareto"] and other["latency_s"] > best["latency_s"]  # It asks less of the memory.
    design = load_design(swept["config"])
    assert design == Design(shell="npu", **TINY)
    run = infer(classifier / "model.onnx", np.load(classifier / "data.npz")["x"], design, memory=Memory(4))
    assert best["model.clocks"] == run.total.clocks / 24 and best["model.accuracy"] == 75
    assert best["latency_s"] == pytest.approx(2e-9 * (3 * best["model.clocks"] + best["model/2.clocks"]))
    assert best["energy_j"] == pytest.approx(best["logic_j"] + best["sram_j"] + best["external_j"])
    assert best["total_area_um2"] == pytest.approx(best["area_um2"] + best["memory_area_um2"])
    with Path(swept["csv"]).open(encoding="utf-8") as file:
        assert [row["figures"] for row in csv.DictReader(file)] == ["estimated", "confirmed"]


def test_the_area_model_is_near_synthesis_on_a_design_that_it_was_not_fitted_to(swept):
    errors = {error["figure"]: error for error in swept["screen_errors"]}
    assert not errors["area_um2"]["fitted"] and abs(errors["area_um2"]["error_percent"]) < 10
    assert errors["area_um2"]["confirmed"] == swept["recommended"]["area_um2"]
    memory_um2 = estimated_area(npu_of(Design(shell="npu", **TINY))).memory_um2
    assert memory_um2 == pytest.approx(swept["recommended"]["memory_area_um2"], rel=0.03)


def test_the_page_answers_first_and_keeps_names_as_text(swept, markup):
    html, best = Path(swept["report"]).read_text(), swept["recommended"]
    order = ["Area with SRAM", "Inferences a second", "Utilisation", "Why this one", "Timeline", "SRAM in use"]
    assert sorted(order, key=html.index) == order and markup not in html
    assert quantity(best["total_area_um2"], "µm²").split()[0] in html[: html.index("Inferences a second")]
    assert all(quantity(best[f"{name}.energy_j"], "J") in html for name in ("model", "model/2"))
    assert "The input was random for model/2." in html


def test_dexgen_chooses_the_candidates_and_screens_none_twice(models, tmp_path):
    spec = {"models": models[:1], "candidates": 60, "confirm": 0, "objective": "energy", "limits": {"area_mm2": 0.4}}
    found = run_sweep(spec, tmp_path, executor=(first := Inline()))
    rows = found["points"]
    assert first.screened == len({row["name"] for row in rows}) == 60
    assert max(row["total_area_um2"] for row in rows) <= 0.4e6 and {row["figures"] for row in rows} == {"estimated"}
    assert found["recommended"]["energy_j"] == min(row["energy_j"] for row in rows)
    assert found["recommended"]["energy_j"] < min(row["energy_j"] for row in rows[:18])  # The first spread.
    assert run_sweep(spec, tmp_path, executor=(again := Inline()))["points"] == rows and not again.screened
    assert "It has not been built" in Path(found["report"]).read_text()


def test_a_cluster_finds_the_same(models, cluster, tmp_path):
    spec = {"models": models, "candidates": 30, "confirm": 0}
    cluster.worker()
    found = run_sweep(spec, tmp_path / "there", scheduler=cluster.address)["points"]
    assert len(found) == 30 and found == run_sweep(spec, tmp_path / "here", executor=Inline())["points"]


@pytest.mark.parametrize(
    ("change", "statuses"),
    [
        ({"total_area_um2": 0.5e6}, ["over limit"]),  # The smallest is built first, so no other can fit.
        ({"timing_met": False, "critical_path_ns": 2.1}, ["timing missed", "ok"]),
        (None, ["failed"]),
    ],
)
def test_a_design_that_does_not_hold_is_not_recommended(swept, models, tmp_path, change, statuses):
    facts, built = json.loads(Path(swept["json"]).read_text())["recommended_facts"], []

    def answer(function, task):
        if function is not tasks.confirm:
            return passing(function, task)
        built.append(task)
        if built[1:]:
            return facts
        return facts | ({"synth": facts["synth"] | change} if change else {"failure": "crashed", "exit_status": 3})

    sizes = {**TINY, "groups": [8, 32], "bus": 64, "period": [2, 2.2], "limits": {"area_mm2": 0.45}}
    found = run_sweep({"models": models, **sizes}, tmp_path, executor=Inline(answer))
    rows = [found["points"][number - 1] for number in found["shortlist"][: len(built)]]
    assert [row["status"] for row in rows] == statuses
    assert found["recommended"] == (rows[-1] if statuses[-1] == "ok" else None)


def test_a_models_own_limit_holds_for_one_inference(models, tmp_path, dexgen):
    spec = tmp_path / "spec.toml"
    sizes = "".join(f"{name} = {json.dumps(value)}\n" for name, value in TINY.items())
    spec.write_text(f"{sizes}confirm = 0\n[[models]]\nmodel = {json.dumps(models[1])}\nlimits.latency_us = 0.1\n")
    found = run_sweep(spec, tmp_path / "out", executor=Inline())
    assert not found["recommended"] and found["points"][0]["cause"].startswith("model.latency_s is")
    done = dexgen("sweep", spec, "-o", tmp_path / "out", status=1)
    assert "no NPU meets timing and the limits" in done.stderr


def test_an_engine_that_cannot_take_the_values_is_left_out():
    assert list(read_spec({"models": "a.onnx"}).search.axes) == ["stream", "parallel"]
    assert list(read_spec({"model": "a.onnx", "shell": "npu", "lanes": 64}).search.axes) == ["stream"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"limits": {"area_mm2": 0.05}, "groups": 8}, "no NPU fits in 0.05 mm²: the smallest takes about 0.1"),
        ({"groups": 8, "requantizers": 8}, "requantizers must be at most 2"),
        ({"inputs": "x.npy"}, "`inputs` belongs to one model"),
        ({"objective": "accuracy"}, "same on every NPU"),
        ({"platform": "sky130hd"}, "figures for Nangate45"),
        ({"shell": "axi"}, "only NPUs"),
        ({"filters": 4}, "an NPU has no option 'filters'"),
        ({"memory_bytes_per_clock": "6,4"}, "one number or two"),
        ({"memory_latency": list(range(100))}, "combinations to choose from"),
        ({"models": [{"model": "a.onnx", "limits": {"area_mm2": 1}}]}, "put area in the table"),
        ({"models": [{"inputs": "x.npy"}]}, "needs its file"),
        ({"models": ["absent.onnx"]}, "absent.onnx"),
    ],
)
def test_a_bad_spec_is_refused_before_any_work(models, tmp_path, spec, message):
    with pytest.raises(BadInput, match=message):
        run_sweep({"models": models, **spec}, tmp_path / "out", executor=Executor())
    assert not (tmp_path / "out").exists()
