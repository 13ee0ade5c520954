"""What earlier releases wrote opens whole.

Each archive in `stored/` was made by the code of the commit that it is named after:

    dexgen quantize float.onnx x.npy -o int8.onnx
    dexgen calibrate int8.onnx x.npy -o plan.json --config config.toml --budget 10
    dexgen infer int8.onnx x.npy -o out.npz --config config.toml --plan plan.json --json > infer.json
    dexgen generate -o design --config config.toml; dexgen verify design; dexgen synth design --period 3
    dexgen power design --model int8.onnx --input x.npy --plan plan.json; and report with the same options
    dexgen sweep spec.toml -o sweep

The float model, a perceptron with random weights, is left out. So is `synth/netlist.json`, which no command reads.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from dexgen import flows
from dexgen.config import load_design
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.plan import load_plan
from dexgen.flows.sweep.reading import read_spec
from dexgen.generated import open_generated

DESIGN = Design(groups=1, lanes=12, policies=("end", "prune", "skip"))
SECTIONS = ["network", "power", "synth", "verify"]


@pytest.fixture(autouse=True, params=["f6cbdea", "9efe2ca"])
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"{request.param}.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def stored(path):
    return json.loads(Path(path).read_text())


def test_a_config_gives_its_design():
    assert load_design(Path("config.toml")) == load_design(Path("sweep/recommended.toml")) == DESIGN


def test_a_plan_gives_the_outputs_and_clocks_that_it_gave():
    plan, then = load_plan("plan.json"), stored("infer.json")
    assert (plan.design, plan.record) == (DESIGN, stored("plan.json")["record"])
    run = flows.infer("int8.onnx", "x.npy", DESIGN, plan=plan)
    assert then["exits"]["skip"] and then["exits"]["prune"]
    assert (run.total.cycles, run.total.clocks) == (then["cycles"], then["clocks"])
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(run.outputs["y"], outputs["y"])


def test_a_design_folder_keeps_its_verilog_and_its_results():
    generated = open_generated("design")
    assert generated.design == DESIGN
    for section in SECTIONS:
        assert generated.result(section).items() >= stored(f"design/{section}/result.json").items()
    assert flows.write_report("design")["stale"] == []
    assert f"{stored('design/synth/result.json')['cells']:,}" in Path("design/report.html").read_text()

    with Path("design/rtl/dex_pe.v").open("a") as top:
        top.write("// Edited.\n")
    assert sorted(flows.write_report("design")["stale"]) == SECTIONS


def test_a_design_folder_is_generated_again():
    """The page has no checksum to show that it is unedited, so it alone is saved."""
    flows.generate(Design(groups=1, lanes=4), "design")
    assert open_generated("design").design.lanes == 4
    assert [path.name for path in Path("design/edited").rglob("*") if path.is_file()] == ["report.html"]


def test_a_sweep_keeps_its_spec_and_its_points():
    assert [point.design for point in read_spec("spec.toml").points] == [DESIGN]
    (point,) = stored("sweep/results.json")["points"]
    assert flows.write_report("sweep", "page.html")["stale"] == []
    page = Path("page.html").read_text()
    assert point["status"] == "ok" and f"{point['cells']:,}" in page and "--lanes 12" in page
    assert all(f'<section id="{name}">' in page for name in ("blocks", "cycles", "energy", "accuracy"))


@pytest.mark.parametrize("path", ["plan.json", "design/design.json", "sweep/results.json"])
def test_a_later_format_is_refused(path):
    Path(path).write_text(json.dumps(stored(path) | {"format": 99}))
    with pytest.raises(BadInput, match="format"):
        load_plan(path) if path == "plan.json" else flows.write_report(Path(path).parent, "page.html")
