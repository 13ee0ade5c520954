"""Static timing with OpenSTA: ideal clocks, the library's wire-load model, and an allowance for layout."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dexgen.constraints import render
from dexgen.errors import ToolError
from dexgen.flows.asic.liberty import read_liberty
from dexgen.support.folder import Content
from dexgen.support.tools import Command, Step, require, run_step
from dexgen.support.tools.step import ERROR_LINE

LAYOUT_ALLOWANCE = 0.1
"""The share that is added to every delay, for the long wires and clock skew of a layout. docs/layout.md tests it."""
ROUNDING_NS = 1e-6
"""OpenSTA's single precision can leave a borrowing latch's slack, which is zero by definition, this far below it."""

# OpenSTA only warns of a cell, pin or port that it cannot find, and then times what is left.
_FAILURES = rf"{ERROR_LINE}|^Warning.*(not found|black box)"


def metrics(step: Step, *names: str) -> list[str]:
    """The values that a Tcl script printed as `METRIC name value`. One that is missing fails the step."""
    found = dict(re.findall(r"^METRIC (\S+) (.+)$", step.log, re.M))
    if missing := [name for name in names if name not in found]:
        raise ToolError(f"it did not report {missing[0]}")
    return [found[name] for name in names]


def analyse(
    netlist: Path, top: str, liberty: Path, sdc: str, period_ns: float, macros: Iterable[str] = ()
) -> tuple[dict[str, Any], Path]:
    """The least slack of any check, the critical path, and OpenSTA's own report. `macros` are Liberty texts."""
    script = render(
        Path(__file__).with_name("timing.tcl"), top=top, derate=1 + LAYOUT_ALLOWANCE, rounding_ns=ROUNDING_NS
    )
    inputs: dict[str, Content] = {"cells.lib": liberty, "netlist.v": netlist, "design.sdc": sdc, "timing.tcl": script}
    inputs |= {f"macro_{number}.lib": text for number, text in enumerate(dict.fromkeys(macros))}
    wires = read_liberty(liberty).wire_load
    inputs["wire_load.txt"] = wires.name if wires else ""
    command: Command = [require("sta"), "-no_init", "-no_splash", "-exit", "timing.tcl"]
    wanted = ("startpoint", "endpoint", "slack_ns", "path_slack_ns")
    step = run_step("sta", [command], inputs, ["timing.txt"], errors=_FAILURES, check=lambda s: metrics(s, *wanted))
    start, end, slack, path_slack = metrics(step, *wanted)
    points = re.findall(r"^POINT (\S+) (\S+) (\S+)$", step.log, re.M)
    figures = {
        "critical_path_ns": round(period_ns - float(path_slack), 3),
        "slack_ns": round(float(slack), 3),
        "timing_met": float(slack) >= -ROUNDING_NS,
        "layout_allowance": LAYOUT_ALLOWANCE,
        "critical_path": {
            "startpoint": start,
            "endpoint": end,
            "stages": [{"pin": pin, "cell": cell, "arrival_ns": round(float(at), 3)} for pin, cell, at in points],
        },
    }
    return figures, step / "timing.txt"
