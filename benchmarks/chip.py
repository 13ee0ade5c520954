"""Whole NPUs in layout, with `keywords` run on each. DEXGEN_ORFS names a checkout of OpenROAD-flow-scripts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from _harness import pick
from _render import shown
from _sections import DATA, ROOT, Figures, Table, data, openroad, section, view

from dexgen.design import Design
from dexgen.flows import generate, pnr, synth

ORFS = "DEXGEN_ORFS"
# The least NPU with 256 lanes and 32 KiB, since the router's time goes by the cells.
SMALL = Design(shell="npu", groups=16, lanes=16, sram_kib=32, tile=4, requantizers=1, bus=32, policies="skip")
IHP_PERIOD_NS = 16
KEYWORDS = ("suite/keywords.tflite", "suite/keywords.npz")
_COMPARED = ("area_um2", "memory_area_um2", "cells", "energy_j", "logic_j", "sram_j")
_KEPT = ("die_um", "wire_length_um", "period_ns", "clock_latency_ns", "corners", "clocks", "macros", "until")


def laid_out(design: Design, platform: Path, picture: str, period_ns: float | None = None, **settings: Any) -> Figures:
    """Its `picture` goes into the manual. The layout must give the right outputs, and meet timing with no violation."""
    generate(design, "design")
    built = synth("design", period_ns, platform=platform)
    np.save("sample.npy", np.load(DATA / KEYWORDS[1])["x"][:1])
    report = pnr("design", model=DATA / KEYWORDS[0], inputs="sample.npy", **settings)
    violations = any(count for key, count in report.items() if key.endswith("_violations"))
    if violations or not (report["timing_met"] and report["outputs_right"]):
        raise SystemExit(f"the layout is not clean: {report}")
    figures = pick(report, *_COMPARED, *_KEPT, "parasitics", "repairs_after_routing")
    shutil.copyfile(report["picture"], ROOT / "docs" / picture)
    figures["before"] = pick(report["before_layout"], *_COMPARED) | pick(built, "critical_path_ns")
    return figures | {"minutes": report["openroad_cpu_seconds"] / 60, "openroad": report["tools"]["openroad"]}


def _orfs() -> str | None:
    return None if ORFS in os.environ else f"${ORFS} names no OpenROAD-flow-scripts"


@section("chip-ihp", openroad, data(*KEYWORDS), _orfs)
def ihp() -> Figures:
    platform = Path(os.environ[ORFS], "flow/platforms/ihp-sg13g2")
    return laid_out(SMALL, platform, "chip-ihp.png", IHP_PERIOD_NS)


@section("chip-nangate45", openroad, data(*KEYWORDS, "platforms/nangate45"))
def nangate45() -> Figures:
    return laid_out(Design(shell="npu"), DATA / "platforms/nangate45", "chip-nangate45.png", until="global_route")


def _moved(figures: Figures, key: str, scale: float, spec: str) -> str:
    before, after = figures["before"][key], figures[key]
    return f"{before * scale:{spec}} → {after * scale:{spec}} ({shown(after / before - 1, '+.0%')})"


def _least(figures: Figures, slack: str) -> str:
    return ", ".join(f"{own[slack]:.3f}" for own in figures["corners"].values())


@view("chip-table")
def table(figures: Figures) -> Table:
    rows: dict[str, Callable[[Figures], str]] = {
        "Taken through": lambda f: f["until"].replace("_route", " routing"),
        "Parasitics": lambda f: f["parasitics"],
        "Clock, MHz": lambda f: f"{1e3 / f['period_ns']:g}",
        "Die, mm": lambda f: " × ".join(f"{side / 1e3:.2f}" for side in f["die_um"]),
        "Macros, and their mm²": lambda f: f"{sum(f['macros'].values())}, {f['memory_area_um2'] / 1e6:.3f}",
        "Cells": lambda f: _moved(f, "cells", 1, ",.0f"),
        "Their area, mm²": lambda f: _moved(f, "area_um2", 1e-6, ".3f"),
        "Wire, m": lambda f: f"{f['wire_length_um'] / 1e6:.1f}",
        "Corners": lambda f: ", ".join(f["corners"]),
        "Setup slack at the flip-flops, ns": lambda f: _least(f, "register_slack_ns"),
        "Hold slack, ns": lambda f: _least(f, "hold_slack_ns"),
        "`keywords`: clocks, and µs": lambda f: f"{f['clocks']:,}, {f['clocks'] * f['period_ns'] / 1e3:,.0f}",
        "Its energy, µJ": lambda f: _moved(f, "energy_j", 1e6, ".3g"),
        "In the logic": lambda f: _moved(f, "logic_j", 1e6, ".3g"),
        "In the macros": lambda f: _moved(f, "sram_j", 1e6, ".3g"),
        "OpenROAD's CPU minutes": lambda f: f"{f['minutes']:.0f}",
    }
    both = figures["chip-ihp"], figures["chip-nangate45"]
    heads = ["", "IHP SG13G2: 16×16, 32 KiB", "Nangate45: the default NPU"]
    return Table(heads, [[name, *map(cell, both)] for name, cell in rows.items()])
