"""The energy of the same work before and after layout, each from a simulation of its own netlist."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dexgen.design import Design
from dexgen.errors import BadInput, ToolError
from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.kernel import COPIES
from dexgen.flows.asic.gates.netlist import FlatNetlist, read_netlist
from dexgen.flows.asic.gates.simulator import GateSimulator
from dexgen.flows.asic.pnr.steps import Layout
from dexgen.flows.asic.power.energy import Meter
from dexgen.flows.asic.power.measurement import WHOLE_OPERAND_CLOCKS
from dexgen.flows.asic.power.saif import saif_text
from dexgen.flows.asic.power.survey import Measured, Survey
from dexgen.flows.asic.synthesis import Netlist
from dexgen.flows.asic.timing import metrics
from dexgen.flows.operands import Operands, load_job
from dexgen.generated import Generated
from dexgen.support.folder import Content
from dexgen.verify.engines import model_of
from dexgen.verify.job import Ints, Job

log = logging.getLogger(__name__)

Compared = tuple[dict[str, dict[str, Any]], dict[str, Content]]
"""The figures `before` and `after` layout, and OpenROAD's own report."""
Comparison = Callable[[Netlist, Layout, Path], Compared]
"""Takes the synthesised netlist, its layout, and the layout's netlist."""

_WINDOWS, _FILTERS = 128, 4
_BIAS_LANES = 4


def typical_operands(design: Design) -> dict[str, Ints]:
    """A layer that nearly fills the design: normal weights, and normal activations after a ReLU."""
    rng, capacity = np.random.default_rng(0), model_of(design).capacity
    fan_in = capacity - _BIAS_LANES if capacity > 4 * _BIAS_LANES else capacity
    x = rng.normal(0, 32, (_WINDOWS, fan_in)).round().clip(0, 127).astype(np.int8)
    return {"x": x, "w": rng.normal(0, 24, (_FILTERS, fan_in)).round().clip(-127, 127).astype(np.int8)}


def _play(design: Design, netlist: FlatNetlist, period_ns: float, job: Job) -> tuple[Measured, Activity]:
    survey = Survey(design, GateSimulator(netlist), Meter(netlist, period_ns), COPIES, WHOLE_OPERAND_CLOCKS, 0)
    survey.run(job)
    survey.assign("the operands", job)
    layers, activity = survey.finish()
    return layers["the operands"], activity


def workload(generated: Generated, operands: Operands | None, mode: str) -> Comparison | None:
    """What measures the design's energy, or None if it has no work to measure. Raises `BadInput` for unusable work."""
    design = generated.design
    if design.has_shell:
        if operands is not None:
            raise BadInput("operands are for a bare engine, and this design has a shell")
        return None
    job, _ = model_of(design).scaled(load_job(typical_operands(design) if operands is None else operands, mode))
    return functools.partial(_compare, design, job, "seeded" if operands is None else "given")


def _compare(design: Design, job: Job, origin: str, netlist: Netlist, layout: Layout, placed: Path) -> Compared:
    period_ns = netlist.period_ns
    before, _ = _play(design, read_netlist(netlist.verilog, netlist.top, netlist.liberty), period_ns, job)
    gates = read_netlist(placed, netlist.top, netlist.liberty)
    _, activity = _play(design, gates, period_ns, job)
    # OpenSTA would take the backslash before a dot for a part of the instance's name.
    saif = "".join(saif_text(gates, activity, period_ns)).replace("\\.", ".")
    step = layout.run("power", {"activity.saif": saif}, ["power.txt"], ["watts"])
    missed = re.search(r"^unannotated +(\d+)", step.log, re.M)
    if not missed or int(missed[1]):
        raise ToolError(f"the activity did not reach every pin of the layout: see {step / 'log'}")
    *_, leakage_w, total_w = map(float, metrics(step, "watts")[0].split())
    seconds = before.clocks * period_ns * 1e-9

    def figures(energy_j: float, leakage_j: float) -> dict[str, Any]:
        rates = {"power_w": energy_j / seconds, "fj_per_mac": 1e15 * energy_j / before.macs}
        return {"energy_j": energy_j, "leakage_j": leakage_j, **rates}

    after = {**figures(total_w * seconds, leakage_w * seconds), "clocks": before.clocks, "macs": before.macs}
    after["operands"] = origin
    both = {"before": figures(before.energy.energy_j, before.energy.leakage_j), "after": after}
    return both, {"power.txt": step / "power.txt"}
