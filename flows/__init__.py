"""What users run. Each command is one of the functions here, loaded on first use.

from dexgen.design import Design
from dexgen.flows import run

report = run(Design(groups=4, lanes=16), "my-design")
"""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = {
    "build_fpga": "fpga.implementation",
    "calibrate": "calibration.calibrating",
    "compile_network": "npu.compiling",
    "doctor": "inventory",
    "generate": "generation",
    "infer": "networks",
    "map_network": "networks",
    "pnr": "asic.pnr.flow",
    "power": "asic.power.measurement",
    "project": "system.projection",
    "quantize": "quantization.quantizing",
    "run": "running",
    "run_sweep": "sweep.sweeping",
    "simulate": "simulation",
    "synth": "asic.synthesis",
    "verify": "signoff",
    "write_report": "report.reporting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
