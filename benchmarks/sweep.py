"""A sweep of 24 designs from an empty step cache, again with nothing to do, and then scored on the U-Net.

Also the search for an NPU of 2 mm² for three networks, and how far its screen is off.
"""

from __future__ import annotations

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
from _harness import Timed, cold_cache, dexgen, pick
from _render import shown
from _sections import OUTPUT, ROOT, Figures, Table, section, view
from _suite import SUITE, workload
from _unet import BRATS, UNET, saved_patch

from dexgen.design import Design
from dexgen.flows import generate, infer, power, run_sweep, synth
from dexgen.flows.calibration.dataset import spread
from dexgen.flows.npu.area import is_fitted
from dexgen.flows.report.views import design_of
from dexgen.npu.design import npu_of

SPEC = ROOT / "examples" / "sweep.toml"
THREE = ("keywords", "mobilenetv2", "resnet18")
UNFITTED = (
    Design(shell="npu", groups=32, lanes=32, tile=12, sram_kib=64),
    Design("parallel", shell="npu", groups=16, lanes=4, tile=12, sram_kib=64),
)
SEARCH = OUTPUT / "npu-search"
TIMED_DESIGNS = 6
SLOWEST_S = 0.1
"""Designs that take longer for a round take too long to simulate."""


@section("sweep-example", BRATS)
def example() -> Figures:
    out, scored = Path("out"), Path("unet.toml")
    scored.write_text(
        f'model = {json.dumps(str(UNET))}\ninputs = "{saved_patch()}"\nsign = "logits"\n{SPEC.read_text()}'
    )
    with cold_cache() as cache:
        cold = dexgen("sweep", SPEC, "-o", out, "-j", 2, "--json")
        details = [json.loads((out / row["details"]).read_text()) for row in cold.report["points"]]
        mapped = sum(step.is_dir() for step in cache.glob("*/yosys-map-*"))
        resumed = dexgen("sweep", SPEC, "-o", out)
        with_unet = dexgen("sweep", scored, "-o", out, "-j", 2, "--json")
        dexgen("report", out, "-o", "sweep.html")
    return {
        "cold": cold.cost,
        "modules": sum(len(point["synth"]["area_by_module"]) for point in details),
        "modules_mapped": mapped,
        "resumed": resumed.cost,
        "with_unet": with_unet.cost,
        "recommended": pick(with_unet.report["recommended"], "name", "area_um2", "latency_s", "energy_j"),
    }


def entry(name: str) -> dict[str, str]:
    model, x = workload(name)
    np.save(f"{name}.npy", x)
    return {"model": str(model), "inputs": f"{name}.npy"}


def searched(confirm: int) -> Timed:
    """Its folder is kept, so that confirming does not screen again."""
    spec, tables = Path("npu.toml"), (entry(name).items() for name in THREE)
    models = "".join("[[models]]\n" + "".join(f"{key} = {json.dumps(text)}\n" for key, text in own) for own in tables)
    spec.write_text(f"confirm = {confirm}\n[limits]\narea_mm2 = 2\n{models}")
    return dexgen("sweep", spec, "-o", SEARCH, "-j", 2, "--json")


@section("sweep-screen", SUITE)
def screen() -> Figures:
    """The screen alone, and its clocks beside the timing model's on some designs along the front."""
    shutil.rmtree(SEARCH, ignore_errors=True)
    found = (screening := searched(0)).report
    rows = found["points"]
    front = [rows[number - 1] for number in found["pareto"] if rows[number - 1]["latency_s"] < SLOWEST_S]
    clocks = [
        row[f"{name}.clocks"] / infer(*workload(name), Design(**design_of(row))).total.clocks - 1
        for row in map(front.__getitem__, spread(len(front), TIMED_DESIGNS))
        for name in THREE
    ]
    best = pick(found["recommended"], "name", "total_area_um2", "latency_s", "energy_j")
    return {"candidates": len(rows), **screening.cost, "best": best, "errors": {"clocks": clocks}}


@view("sweep-screen-clocks")
def screened_clocks(figures: Figures) -> Figures:
    errors = np.abs(figures["sweep-screen"]["errors"]["clocks"])
    return {"near": f"{np.count_nonzero(errors <= 0.1)} of {len(errors)}", "worst": float(errors.max())}


@section("sweep-confirm", SUITE)
def confirm() -> Figures:
    """The best of those built, from an empty step cache."""
    searched(0)
    for built in SEARCH.glob("points/*-NPU-*"):
        built.unlink()
    with cold_cache():
        found = (confirming := searched(1)).report
    errors = defaultdict(list)
    for error in (error for error in found["screen_errors"] if not error["fitted"]):
        errors[error["figure"]].append(error["error_percent"] / 100)
    best = pick(found["recommended"], "name", "total_area_um2", "latency_s", "energy_j")
    built = sum(row["figures"] == "confirmed" for row in found["points"])
    return {**confirming.cost, "built": built, "best": best, "errors": dict(errors)}


@section("sweep-unfitted", SUITE)
def unfitted() -> Figures:
    """The screen's area and energy on two smaller designs, one of each array."""
    errors, own = {"total_area_um2": [], "area_um2": [], "energy_j": []}, entry(THREE[0])
    for design in UNFITTED:
        assert not is_fitted(npu_of(design))
        spec = {**design.as_dict(), "policies": [design.policies], "models": [own], "confirm": 0}
        [row] = run_sweep(spec, "out", jobs=1)["points"]
        generate(design, folder := design.engine)
        built = synth(folder) | {"energy_j": power(folder, **own).energy_j}
        for name, found in errors.items():
            found.append(row[name] / built[name] - 1)
    return {"errors": errors}


@view("sweep-screen-errors")
def screen_errors(figures: Figures) -> Table:
    names = {"clocks": "Clocks", "total_area_um2": "Area", "area_um2": "The logic's area alone", "energy_j": "Energy"}
    rows = []
    for key, name in names.items():
        errors = np.array(
            [
                e
                for own in ("sweep-screen", "sweep-confirm", "sweep-unfitted")
                for e in figures[own]["errors"].get(key, ())
            ]
        )
        rows.append([name, len(errors), shown(np.abs(errors).mean(), ".1%"), shown(max(errors, key=abs), "+.1%")])
    return Table(["Figure", "Cases", "Mean error", "Worst"], rows)
