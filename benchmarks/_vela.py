"""Arm's estimate of a network on an Ethos-U85 with 512 MACs, from its compiler Vela."""

from __future__ import annotations

import csv
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from _harness import timed
from _sections import Figures

_OPTIONS = (
    "--config Arm/vela.ini --accelerator-config ethos-u85-512 --system-config Ethos_U85_SYS_DRAM_Mid"
    " --optimise Performance --verbose-cycle-estimate --verbose-performance"
)
_EDGES = ("Quantize", "Dequantize", "Softmax", "ArgMax")
"""Operators that dexgen may leave to its runtime. Vela's clocks for them are all taken off."""


def vela() -> str | None:
    return None if find_spec("ethosu") else "the `bench` extra is not installed"


def estimate(model: Path, memory_mode: str = "Dedicated_Sram_384KB") -> Figures:
    out = Path(f"vela-{model.stem}-{memory_mode}")
    options = [*_OPTIONS.split(), "--memory-mode", memory_mode, "--output-dir", str(out)]
    timed([str(Path(sys.executable).with_name("vela")), str(model), *options])
    layers, (summary,) = (
        list(csv.DictReader(next(out.glob(name)).read_text().splitlines()))
        for name in ("*_per-layer.csv", "*_summary_*")
    )
    edges = sum(int(layer["Op Cycles"]) for layer in layers if layer["Original Operator"] in _EDGES)
    return {
        "clocks": int(summary["cycles_total"]) - edges,
        "edge_clocks": edges,
        "external_bytes": int(summary["dram_total_bytes"]),
        "on_cpu": sum(layer["Target"] != "NPU" for layer in layers),
        "version": version("ethos-u-vela"),
    }
