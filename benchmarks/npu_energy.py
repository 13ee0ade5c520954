"""The NPU's energy: the U-Net against the DEX paper's system, and how far the sampling and the model can be trusted."""

from __future__ import annotations

import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
from _render import shown
from _sections import Figures, Table, section, view
from _suite import SUITE, workload
from _unet import BRATS, UNET, unet_patch
from npu import NPU, title
from npu_calibration import UNET_PLAN

from dexgen.compiler.npu.scheduling import estimate
from dexgen.design import Design
from dexgen.flows import generate, infer, power, synth
from dexgen.flows.npu.energy.measurement import NpuPower
from dexgen.flows.npu.energy.model import Joules, counted_energy, estimated_energy
from dexgen.flows.npu.energy.workload import Workload
from dexgen.flows.npu.inference import NpuInference
from dexgen.flows.system.model import evaluate, load_constants
from dexgen.flows.system.npu import evaluate_npu, measured_workload, memory_of
from dexgen.flows.system.paper import paper_workload

SEEDS = 3
SMALL = Design(shell="npu", groups=16, lanes=16, sram_kib=32)
UNFITTED = {
    "stream": Design(shell="npu", groups=32, lanes=24, tile=12, sram_kib=64),
    "parallel": Design("parallel", shell="npu", groups=16, lanes=4, tile=12, sram_kib=64),
}
"""The model was fitted to none of these designs, and none of the networks that they run."""
UNFITTED_NETWORKS = {"stream": ("anomaly", "keywords", "mobilenetv2"), "parallel": ("keywords",)}
LONG_TILE = 56


def counted(run: NpuInference) -> Joules:
    stages = [stage for segment in run.compiled.lowered.segments for stage in segment]
    each = [counted_energy(s, own.counts, run.compiled.binary.npu) for s, own in zip(stages, run.layers, strict=True)]
    return Joules(*np.sum(each, axis=0))


def model_misses(measured: NpuPower) -> Figures:
    """As shares of what the gates gave: from the simulator's counts, and from the compiler's estimate alone."""
    lowered, binary = measured.inference.compiled.lowered, measured.inference.compiled.binary
    quick = estimate(lowered.segments, lowered.shared, binary.npu, binary.memory)
    stages = [stage for segment in lowered.segments for stage in segment]
    found = {"counted": counted(measured.inference), "estimated": estimated_energy(stages, quick, binary.npu)}
    return {
        name: {"logic": own.logic_j / measured.logic_j - 1, "all": own.energy_j / measured.energy_j - 1}
        for name, own in found.items()
    }


def unet(plan: Path | None) -> Figures:
    """What `project` does, keeping the report of `power`."""
    constants, patch = load_constants(), unet_patch()
    generate(NPU, "npu")
    synthesised, memory, began = synth("npu"), memory_of(constants), time.process_time()
    measured = power("npu", model=UNET, inputs=patch, plan=plan, sign=["logits"], memory=memory)
    cost = {"cpu_seconds": time.process_time() - began}
    cost["peak_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    report = measured.as_dict()
    projected = evaluate_npu(measured_workload(synthesised, report), constants)
    if not synthesised["timing_met"]:
        raise SystemExit("the NPU misses timing")
    weights = Workload(UNET, patch, NPU, plan, ["logits"], memory).events["weight_bytes"].sum()
    longer = infer(UNET, patch, NPU.replace(tile=LONG_TILE), plan=plan, sign=["logits"], memory=memory)
    return {
        **{key: projected[key] for key in ("latency_ms", "area_mm2", "energy_mj", "terms")},
        **{f"{part}_mj": 1e3 * report[f"{part}_j"] for part in ("logic", "leakage", "sram", "external")},
        "blocks_mj": {row["name"]: 1e3 * row["dynamic_j"] for row in report["blocks"]},
        "weight_reads_mj": 1e-9 * constants.sram_read_pj_per_byte * constants.sram_energy_factor * weights,
        "long_tile": {"tile": LONG_TILE, "saves": 1 - counted(longer).energy_j / counted(measured.inference).energy_j},
        "error": report["error_j"] / report["logic_j"],
        "cells": synthesised["cells"],
        "misses": model_misses(measured),
        **cost,
    }


section("npu-energy-unet-exact", BRATS)(partial(unet, None))
section("npu-energy-unet-calibrated", BRATS)(partial(unet, UNET_PLAN))


@view("npu-system")
def system(figures: Figures) -> Table:
    found = {"DEX with eight outputs, from the paper's inputs": evaluate(paper_workload(8), load_constants())}
    found |= {f"**The default NPU, {name}**": figures[f"npu-energy-unet-{name}"] for name in ("exact", "calibrated")}
    rows = [
        [name, *(f"{own[key]:.2f}" for key in ("latency_ms", "area_mm2", "energy_mj"))] for name, own in found.items()
    ]
    return Table(["System, for one U-Net patch", "ms", "mm²", "mJ"], rows)


@view("npu-system-energy")
def causes(figures: Figures) -> Table:
    def parts(found: Figures) -> dict[str, float]:
        terms, blocks = found["terms"]["energy_mj"], found["blocks_mj"]
        margin = terms["logic"] / found["logic_mj"]
        return {
            "SRAM: reading the weights again for each tile": found["weight_reads_mj"],
            "SRAM: other reads": terms["sram_reads"] - found["weight_reads_mj"],
            "SRAM: writes and leakage": terms["sram_writes"] + terms["sram_leakage"],
            "External memory": terms["external"],
            "Logic: lanes and adder trees": margin * blocks["lanes"],
            "Logic: accumulators and exits": margin * blocks["accumulators"],
            "Logic: all other blocks": margin * (sum(blocks.values()) - blocks["lanes"] - blocks["accumulators"]),
            "Logic: leakage": margin * found["leakage_mj"],
        }

    exact, calibrated = (parts(figures[f"npu-energy-unet-{name}"]) for name in ("exact", "calibrated"))
    return Table(
        ["mJ, with the margins", "Exact", "Calibrated"], [[n, f"{exact[n]:.2f}", f"{calibrated[n]:.2f}"] for n in exact]
    )


@section("npu-energy-sampling", SUITE)
def sampling() -> Figures:
    """The fewest samples, from several seeds, against every clock."""
    generate(SMALL, "npu")
    model, x = workload("keywords")
    whole = power("npu", model=model, inputs=x, whole=True)
    runs = [power("npu", model=model, inputs=x, samples=1, seed=seed) for seed in range(SEEDS)]
    misses = np.array([run.logic_j / whole.logic_j - 1 for run in runs])
    layers = [
        run.layers[n].energy.energy_j / own.energy.energy_j - 1 for run in runs for n, own in whole.layers.items()
    ]
    return {
        "clocks": whole.total.clocks,
        "seeds": SEEDS,
        "mean": misses.mean(),
        "worst": np.abs(misses).max(),
        "layers": np.sqrt(np.mean(np.square(layers))),
        "stated": np.sqrt(np.mean([run.total.variance_j2 for run in runs])) / whole.logic_j,
    }


def unfitted(engine: str) -> Figures:
    generate(UNFITTED[engine], "npu")
    cases = {name: workload(name) for name in UNFITTED_NETWORKS[engine]}
    return {name: model_misses(power("npu", model=model, inputs=x, samples=1)) for name, (model, x) in cases.items()}


for _engine in UNFITTED:
    section(f"npu-energy-unfitted-{_engine}", SUITE)(partial(unfitted, _engine))


@view("npu-energy-model")
def model(figures: Figures) -> Table:
    cases = [(d, *case) for e, d in UNFITTED.items() for case in figures[f"npu-energy-unfitted-{e}"].items()]
    rows = [
        [
            f"`{design.engine}`, {design.groups} \N{MULTIPLICATION SIGN} {design.lanes}",
            title(name),
            *(shown(misses[how][part], "+.1%") for how in ("counted", "estimated") for part in ("logic", "all")),
        ]
        for design, name, misses in (*cases, (NPU, "unet", figures["npu-energy-unet-exact"]["misses"]))
    ]
    return Table(["Design", "Network", "From counts: logic", "All", "From the estimate: logic", "All"], rows)
