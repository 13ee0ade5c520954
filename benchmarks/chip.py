"""Whole NPUs in layout, with `keywords` run on each. DEXGEN_ORFS names a checkout of OpenROAD-flow-scripts."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from _harness import pick
from _sections import DATA, ROOT, Figures, data, openroad, section

from dexgen.design import Design
from dexgen.flows import generate, pnr, synth
from dexgen.support.tools import find

ORFS = "DEXGEN_ORFS"
# The least NPU with 256 lanes and 32 KiB, since the router's time goes by the cells.
SMALL = Design(shell="npu", groups=16, lanes=16, sram_kib=32, tile=4, requantizers=1, bus=32, policies="skip")
KEYWORDS = ("suite/keywords.tflite", "suite/keywords.npz")
_COMPARED = ("area_um2", "memory_area_um2", "cells", "energy_j", "logic_j", "sram_j")
_KEPT = ("die_area_um2", "wire_length_um", "period_ns", "clock_latency_ns", "corners", "clocks", "macros", "until")


def laid_out(design: Design, platform: Path, **settings: Any) -> tuple[Figures, dict[str, Any]]:
    """The figures and the whole report. The layout must give the right outputs, and meet timing with no violation."""
    generate(design, "design")
    built = synth("design", platform=platform)
    np.save("sample.npy", np.load(DATA / KEYWORDS[1])["x"][:1])
    report = pnr("design", model=DATA / KEYWORDS[0], inputs="sample.npy", **settings)
    violations = any(count for key, count in report.items() if key.endswith("_violations"))
    if violations or not (report["timing_met"] and report["outputs_right"]):
        raise SystemExit(f"the layout is not clean: {report}")
    figures = pick(report, *_COMPARED, *_KEPT, "parasitics", "repairs_after_routing")
    figures["before"] = pick(report["before_layout"], *_COMPARED) | pick(built, "critical_path_ns")
    return figures | {"minutes": report["openroad_cpu_seconds"] / 60, "openroad": report["tools"]["openroad"]}, report


def _orfs() -> str | None:
    return None if ORFS in os.environ else f"${ORFS} names no OpenROAD-flow-scripts"


def _on_ihp(picture: str, **settings: Any) -> tuple[Figures, dict[str, Any]]:
    platform = Path(os.environ[ORFS], "flow/platforms/ihp-sg13g2")
    figures, report = laid_out(SMALL, platform, utilisation_percent=50, **settings)
    shutil.copyfile(report["picture"], ROOT / "docs" / picture)
    return figures, report


@section("chip-placed", openroad, data(*KEYWORDS), _orfs)
def placed() -> Figures:
    return _on_ihp("chip-placed.png", until="timing_repair")[0]


@section("chip-routed", openroad, data(*KEYWORDS), _orfs, lambda: None if find("klayout") else "there is no KLayout")
def routed() -> Figures:
    figures, report = _on_ihp("chip-routed.png", rule_deck=True)
    return {**figures, "rule_deck": report["rule_deck"]}


@section("chip-nangate45", openroad, data(*KEYWORDS, "platforms/nangate45"))
def nangate45() -> Figures:
    return laid_out(Design(shell="npu"), DATA / "platforms/nangate45", until="global_route")[0]
