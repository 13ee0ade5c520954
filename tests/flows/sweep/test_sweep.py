import csv
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from dexgen.config import load_design
from dexgen.design import Design
from dexgen.errors import BadInput, ToolError
from dexgen.flows.cli import cli
from dexgen.flows.network.inference import infer
from dexgen.flows.sweep import sweeping, tasks, work
from dexgen.flows.sweep.sweeping import run_sweep

DESIGN = Design(groups=3, lanes=5)
SIZE = "groups = 3\nlanes = 5\n"


def start(*arguments):
    command = [Path(sys.executable).with_name("dexgen"), "sweep", *map(str, arguments), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def swept(cluster, classifier, wait_for, tmp_path_factory):
    """A real sweep on two workers. Its input files are gone before they start, and one is killed at work."""
    home = tmp_path_factory.mktemp("my sweep")
    given = shutil.copytree(classifier, home / "given")
    scored = 'model = "model.onnx"\ninputs = "data.npz"\nplan = ["exact", "plan.json"]\nenergy_samples = 3\n'
    (given / "spec.toml").write_text(f"{SIZE}{scored}[limits]\naccuracy_loss = 1\n")
    with start(given / "spec.toml", "-o", home / "out", "--scheduler", cluster.address) as client:
        try:
            assert "no workers yet" in (line := client.stderr.readline()), line + client.stderr.read()
            shutil.rmtree(given)
            victim = psutil.Process(cluster.worker().pid)
            wait_for(lambda: len(victim.children(recursive=True)) > 1)
            cluster.worker()
            victim.kill()
            output, errors = client.communicate(timeout=900)
        finally:
            client.kill()
    assert client.returncode == 0, errors
    return json.loads(output)


def test_a_cluster_that_loses_a_worker_scores_every_point(swept, classifier):
    data = np.load(classifier / "data.npz")
    for row, plan in zip(swept["points"], (None, classifier / "plan.json"), strict=True):
        run = infer(classifier / "model.onnx", data["x"], DESIGN, plan=plan)
        assert row["verified"] and row["timing_met"] and row["area_um2"] > 1000
        assert row["latency_s"] == pytest.approx(run.total.clocks * 2e-9 / 24)
        assert row["accuracy"] == pytest.approx(100 * np.mean(run.outputs["y"].argmax(axis=1) == data["y"]))
        assert row["energy_j"] == pytest.approx(row["power_w"] * row["latency_s"], rel=0.2)
    assert swept["tasks_run"] == 3, "the two plans share one verification"


def test_the_faster_point_is_passed_over_for_its_accuracy(swept):
    exact, coarse = swept["points"]
    assert exact["accuracy"] == 75 and coarse["accuracy_loss"] == pytest.approx(75 - coarse["accuracy"])
    assert coarse["latency_s"] < exact["latency_s"] and coarse["energy_j"] < exact["energy_j"]
    assert (coarse["status"], swept["recommended"], swept["pareto"]) == ("over limit", exact, [1, 2])
    assert load_design(swept["config"]) == DESIGN
    assert [float(row["area_um2"]) for row in table(swept["csv"])] == [exact["area_um2"]] * 2
    page = Path(swept["report"]).read_text()
    assert all(f'id="{part}"' in page for part in ("pareto", "policies", "points", "area", "cycles", "energy"))
    assert "<script" not in page and f">{coarse['cause']}<" in page


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_sweep_resumes_and_repeats_nothing(swept, dexgen, wait_for, tmp_path, how):
    out = shutil.copytree(Path(swept["csv"]).parent, tmp_path / "out")
    (spec := tmp_path / "spec.toml").write_text(f"{SIZE}period = [2, 2.001]")
    before, results = set(out.glob("points/[!.]*")), (out / "results.csv").read_bytes()
    with start(spec, "-o", out, "-j", 1) as client:
        [first] = wait_for(lambda: set(out.glob("points/[!.]*")) - before)
        client.send_signal(how)
        assert "Traceback" not in client.communicate()[1] and client.returncode in (130, -9)
    assert (out / "results.csv").read_bytes() == results
    stamp = first.stat().st_mtime_ns
    resumed = dexgen("sweep", spec, "-o", out, "--json").json
    assert (resumed["tasks_run"], resumed["tasks_reused"], first.stat().st_mtime_ns) == (1, 2, stamp)
    assert [row["status"] for row in resumed["points"]] == ["ok", "ok"] and resumed["recommended"]["period_ns"] == 2


class Scripted(Executor):
    """Answers at once, with a real result whose area and throughput grow with the groups. `faults` are by groups."""

    def __init__(self, swept, faults=()):
        self.stored = json.loads(Path(swept["json"]).read_text())["recommended_facts"]
        self.faults, self.asked = dict(faults), []

    def submit(self, _, task, *files):
        groups, future = task["design"]["groups"], Future()
        self.asked.append(groups)
        fault = self.faults.get(groups)
        if "period_ns" not in task:
            failure = {"passed": False, "failure": "mismatch in the suite"} if fault == "mismatch" else {}
            future.set_result({"verify": self.stored["verify"] | failure, "seconds": 0})
        elif isinstance(fault, Exception):
            future.set_exception(fault)
        else:
            synth = self.stored["synth"] | {"area_um2": 1000.0 * groups, "timing_met": fault != "slow"}
            measured = {name: value for name, value in self.stored.items() if name != "verify"}
            future.set_result(measured | {"synth": synth, "peak_gmac_s": groups})
        return future


def test_failed_points_are_recorded_the_rest_go_on_and_only_accidents_are_retried(swept, tmp_path, markup):
    spec = {"groups": range(1, 8), "limits": {"area_um2": 6000}}
    faults = {3: ToolError(markup), 4: KeyError("bug"), 5: "mismatch", 6: "slow"}
    done = run_sweep(spec, tmp_path, executor=Scripted(swept, faults))
    rows = table(done["csv"])
    assert [row["status"] for row in rows] == ["ok", "ok", *["failed"] * 3, "timing missed", "over limit"]
    assert [row["cause"] for row in rows[2:5]] == [f"'{markup}", "KeyError: 'bug'", "mismatch in the suite"]
    assert (done["pareto"], load_design(done["config"]).groups) == ([1, 2, 7], 2)
    assert [row["groups"] for row in table(done["pareto_csv"])] == ["1", "2", "7"]
    assert "<script" not in Path(done["report"]).read_text()

    done = run_sweep(spec, tmp_path, executor=(again := Scripted(swept)))
    assert (sorted(again.asked), done["recommended"]["groups"]) == ([3, 4], 4)
    done = run_sweep(spec | {"limits": {"area_um2": 1}}, tmp_path, executor=(again := Scripted(swept)))
    assert (again.asked, done["recommended"]) == ([], None) and not (tmp_path / "recommended.toml").exists()


@pytest.mark.parametrize(
    ("fault", "limit", "status", "message"),
    [
        ("slow", 9000, 0, "Best    dex 1x64, by throughput"),
        ("mismatch", 9000, 1, "1 of 2 points failed. dex 2x64: mismatch"),
        (ToolError("no Yosys"), 9000, 3, "no Yosys"),
        (None, 10, 1, "In the smallest, dex 1x64, area_um2 is 1000, over 10"),
    ],
)
def test_exit_status(swept, tmp_path, monkeypatch, fault, limit, status, message):
    monkeypatch.setattr(sweeping, "open_executor", lambda *_: Scripted(swept, {2: fault}))
    (tmp_path / "spec.toml").write_text(f"groups = [1, 2]\n[limits]\narea_um2 = {limit}")
    done = CliRunner().invoke(cli, ["sweep", str(tmp_path / "spec.toml"), "-o", str(tmp_path)])
    assert done.exit_code == status and message in done.output
    assert len(table(tmp_path / "results.csv")) == 2


def test_two_sweeps_in_one_folder_do_the_work_once(swept, tmp_path):
    executor = Scripted(swept)
    with ThreadPoolExecutor(2) as threads:
        both = list(threads.map(lambda _: run_sweep({"groups": range(1, 21)}, tmp_path, executor=executor), range(2)))
    assert len(executor.asked) == 40 and both[0]["points"] == both[1]["points"]


def test_a_changed_input_or_source_is_measured_again(swept, classifier, tmp_path, monkeypatch):
    data = dict(np.load(classifier / "data.npz"))
    spec = {"groups": 3, "model": str(classifier / "model.onnx"), "inputs": str(tmp_path / "x.npy")}

    def tasks_run(x):
        np.save(tmp_path / "x.npy", x)
        return run_sweep(spec, tmp_path / "out", executor=Scripted(swept))["tasks_run"]

    assert [tasks_run(x) for x in (data["x"], data["x"], data["x"] // 2)] == [2, 0, 1]
    monkeypatch.setattr(work, "source_digest", lambda: "edited")
    assert tasks_run(data["x"]) == 2
    with pytest.raises(ToolError, match="worker's dexgen differs"):
        tasks.perform({"source": "edited"})


def test_what_would_fail_later_is_refused_before_any_work(classifier, tmp_path):
    scored = {"model": str(classifier / "model.onnx"), "inputs": str(classifier / "data.npz")}
    np.savez(tmp_path / "labels.npz", x=np.zeros((2, 8), np.uint8), y=[7, 7])
    for spec, message in [
        (scored | {"inputs": str(tmp_path / "absent.npy")}, "cannot read"),
        (scored | {"inputs": str(tmp_path / "labels.npz")}, "labels in `y` must be"),
        (scored | {"plan": str(classifier / "plan.json"), "engine": "stream"}, r"put `plan` in a table \[dex\]"),
    ]:
        with pytest.raises(BadInput, match=message):
            run_sweep(spec, tmp_path / "out", executor=Executor())
    for name in ("results.csv", "report.html", "design.json"):
        (folder := tmp_path / name).mkdir()
        (folder / name).write_text("mine")
        with pytest.raises(BadInput, match=r"did not write it|folder of its own"):
            run_sweep({"groups": 1}, folder, executor=Executor())
        assert [path.read_text() for path in folder.iterdir()] == ["mine"]
