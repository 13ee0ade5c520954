"""The AXI shell on the U-Net patch: clocks and time on the RTL, its logic and memories, and the projected systems."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from _harness import dexgen, pick
from _photographs import photographs
from _sections import DATA, Figures, Table, data, section, view
from _unet import BRATS, PLANS, UNET, saved_patch, unet_patch

from dexgen.design import Design
from dexgen.flows import generate, infer, project, synth
from dexgen.flows.backends import open_backend
from dexgen.flows.system.model import MIB, load_constants
from dexgen.generated import count_instances, open_generated

BARE, SHELLED = Design("stream"), Design("stream", shell="axi")
BLOCKS = {"transposer": "dexgen_shell_transposer", "detector": "dexgen_shell_leading_plane"}
SYSTEMS = {"stream": (Design("stream", outputs=4), None), "dex": (Design("dex", outputs=8), PLANS["dex"])}
PUBLISHED = ("99.8, 13.0, 3.30", "52.3, 14.1, 2.32", "28.2, 16.3, 1.85", "16.6, 20.9, 1.67")
_PROJECTED = ("outputs", "divergence", "latency_ms", "area_mm2", "energy_mj")


def on_rtl(shell: str) -> Figures:
    """The whole `infer` command, once Verilator's build is cached. The RTL must agree with the model."""
    open_backend("rtl", Design("stream", shell=shell))
    command = "infer", UNET, saved_patch(), "--engine", "stream", "--shell", shell, "--json", "-o", "out.npz"
    runs = [(dexgen(*command, "--on", on), dict(np.load("out.npz"))) for on in ("model", "rtl")]
    (model, expected), (rtl, got) = runs
    if model.report != rtl.report or not np.array_equal(expected["logits"], got["logits"]):
        raise SystemExit(f"the RTL and the model disagree with --shell {shell}")
    return {"clocks": rtl.report["clocks"], "model": model.cost, "rtl": rtl.cost}


for _shell in ("none", "axi"):
    section(f"shell-rtl-{_shell}", BRATS)(partial(on_rtl, _shell))


@section("shell-clocks", BRATS, data("models", "imagenet", "mnist.npz"))
def clocks() -> Figures:
    """The share of clocks that the shell adds where there is less to compute, and the clocks of four outputs."""

    def added(model: Path, x: np.ndarray, plan: Path | None = None) -> float:
        bare, shelled = (infer(model, x, design, plan=plan).total.clocks for design in (BARE, SHELLED))
        return shelled / bare - 1

    digit = np.load(DATA / "mnist.npz")["x_test"][:1, None].astype(np.float32)
    return {
        "calibrated": added(UNET, unet_patch(), PLANS["stream"]),
        "mobilenet": added(DATA / "models" / "mobilenetv2-qdq.onnx", photographs(224)[0][:1]),
        "mnist": added(DATA / "models" / "mnist12-int8.onnx", digit),
        "four_outputs_millions": infer(UNET, unet_patch(), SHELLED.replace(outputs=4)).total.clocks / 1e6,
    }


@section("shell-synth")
def area() -> Figures:
    """A block's area is that of all the modules in it. Its memories are counted in bits."""
    generate(BARE, "bare")
    generate(SHELLED, "shelled")
    engine, whole, shelled = synth("bare"), synth("shelled"), open_generated("shelled")
    modules, memories = shelled.modules, shelled.memories
    if not whole["timing_met"]:
        raise SystemExit("the shell misses timing")
    each_um2 = {name: row["area_um2"] / row["instances"] for name, row in whole["area_by_module"].items()}
    figures = {"engine_um2": engine["area_um2"], **pick(whole, "area_um2", "memory_bits")}
    figures["memories"] = sum(row["instances"] for row in whole["memories"].values())
    for block, top in BLOCKS.items():
        inside = count_instances(modules, top).items()  # A module that was merged is in its parent's area.
        figures[block] = {
            "area_um2": each_um2[top] + sum(each_um2.get(name, 0) * count for name, count in inside if name != top),
            "memory_bits": sum(memories[name].bits * count for name, count in inside if name in memories),
        }
    return figures


@view("shell")
def costs(figures: Figures) -> Figures:
    bare, shelled = figures["shell-rtl-none"], figures["shell-rtl-axi"]
    more = 100 * (shelled["clocks"] / bare["clocks"] - 1)
    rows = [["`clocks`", bare["clocks"], f"{shelled['clocks']:,} ({more:.1f} % more)"]]
    for on, spec in (("rtl", ".0f"), ("model", ".1f")):
        rows.append([f"`infer --on {on}`, CPU s", *(f"{found[on]['cpu_seconds']:{spec}}" for found in (bare, shelled))])
    return {"table": Table(["", "Bare engine", "With the shell, 128-bit bus"], rows)}


@view("shell-area")
def areas(figures: Figures) -> Figures:
    built, mm2_a_bit = figures["shell-synth"], load_constants(None).sram_mm2_per_mib / MIB / 8
    found = {"logic_mm2": (built["area_um2"] - built["engine_um2"]) / 1e6, "mbit": built["memory_bits"] / 1e6}
    for block in BLOCKS:
        logic_um2, bits = built[block]["area_um2"], built[block]["memory_bits"]
        found[block] = {"um2": logic_um2, "share": logic_um2 / built["engine_um2"], "kib": bits / 8192}
        found[block] |= {"sram_mm2": bits * mm2_a_bit, "sram_share": bits * mm2_a_bit * 1e6 / built["engine_um2"]}
    return found


def projected(design: Design, plan: Path | None) -> Figures:
    return pick(project(UNET, unet_patch(), design, plan=plan), *_PROJECTED, "terms")


section("system-paper")(lambda: {"rows": [pick(row, *_PROJECTED) for row in project()["paper"]]})
for _name, _system in SYSTEMS.items():
    section(f"system-{_name}", BRATS)(partial(projected, *_system))


@view("system-table")
def systems(figures: Figures) -> Table:
    titles = [f"The paper's inputs (it publishes {PUBLISHED[0]})", *(f"({row})" for row in PUBLISHED[1:])]
    found = dict(zip(titles, figures["system-paper"]["rows"], strict=True))
    found |= {"**`stream`, exact exits**": figures["system-stream"], "`dex`, calibrated": figures["system-dex"]}
    rows = [
        [title, row["outputs"], f"{100 * (row['divergence'] - 1):.1f} %", *(f"{row[k]:.2f}" for k in _PROJECTED[2:])]
        for title, row in found.items()
    ]
    return Table(["System, for one U-Net patch", "Outputs", "Divergence", "ms", "mm²", "mJ"], rows)
