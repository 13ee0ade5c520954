"""The energy of the same work before and after layout, each from a simulation of its own netlist."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from dexgen.flows.asic.timing import metrics
from dexgen.flows.operands import Operands, load_job
from dexgen.generated import Generated
from dexgen.support.files import StrPath
from dexgen.support.folder import Content
from dexgen.verify.engines import model_of
from dexgen.verify.job import Ints, Job

if TYPE_CHECKING:
    from dexgen.flows.npu.inference import NpuInference

log = logging.getLogger(__name__)

Compared = tuple[dict[str, dict[str, Any]], dict[str, Content]]
"""The figures `before` and `after` layout, and OpenROAD's own report."""
Comparison = Callable[[Layout, Path], Compared]
"""Takes a layout and its netlist."""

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


def workload(
    generated: Generated, operands: Operands | None, mode: str, model: StrPath | None, inputs: StrPath | None
) -> Comparison | None:
    """What measures the design's energy, or None if it has no work to measure. Raises `BadInput` for unusable work."""
    design = generated.design
    if operands is not None and design.has_shell:
        raise BadInput("operands are for a bare engine" + ": an NPU takes a model and its input" * design.is_npu)
    if (model is None) != (inputs is None) or (model is not None and not design.is_npu):
        raise BadInput("a model and its input go together, and are for an NPU")
    if model is not None and inputs is not None:
        from dexgen.flows.npu.inference import infer_on_npu

        infer = functools.partial(infer_on_npu, model, inputs, design)
        return functools.partial(_compare_network, infer, infer(), Path(model).name)
    if design.has_shell:
        return None
    job, _ = model_of(design).scaled(load_job(typical_operands(design) if operands is None else operands, mode))
    return functools.partial(_compare_operands, design, job, "seeded" if operands is None else "given")


def _figures(energy_j: float, leakage_j: float, seconds: float, macs: int) -> dict[str, Any]:
    rates = {"power_w": energy_j / seconds, "fj_per_mac": 1e15 * energy_j / macs}
    return {"energy_j": energy_j, "leakage_j": leakage_j, **rates}


def _layout_watts(layout: Layout, gates: FlatNetlist, activity: Activity) -> tuple[float, float, dict[str, Content]]:
    """OpenROAD's total and leakage of all but the insides of macros, and its report."""
    # OpenSTA would take the backslash before a dot for a part of the instance's name.
    saif = "".join(saif_text(gates, activity, layout.netlist.period_ns)).replace("\\.", ".")
    step = layout.run("power", {"activity.saif": saif}, ["power.txt"], ["watts", "macro_watts"])
    missed = re.search(r"^unannotated +(\d+)", step.log, re.M)
    diodes = re.findall(r"^ *ANTENNA_\d+/", step.log, re.M)  # They do nothing, and are not in the netlist.
    if not missed or int(missed[1]) > len(diodes):
        raise ToolError(f"the activity did not reach every pin of the layout: see {step / 'log'}")
    whole, macros = (list(map(float, watts.split())) for watts in metrics(step, "watts", "macro_watts"))
    (*_, leakage_w, total_w), (inside_w, _, idle_w, _) = whole, macros
    return total_w - inside_w - idle_w, leakage_w - idle_w, {"power.txt": step / "power.txt"}


def _compare_operands(design: Design, job: Job, origin: str, layout: Layout, placed: Path) -> Compared:
    netlist = layout.netlist
    before, _ = _play(design, read_netlist(netlist.verilog, netlist.top, netlist.liberty), netlist.period_ns, job)
    gates = read_netlist(placed, netlist.top, netlist.liberty)
    total_w, leakage_w, files = _layout_watts(layout, gates, _play(design, gates, netlist.period_ns, job)[1])
    work = before.clocks * netlist.period_ns * 1e-9, before.macs
    after = _figures(total_w * work[0], leakage_w * work[0], *work)
    after |= {"clocks": before.clocks, "macs": before.macs, "operands": origin}
    return {"before": _figures(before.energy.energy_j, before.energy.leakage_j, *work), "after": after}, files


def _compare_network(
    infer: Callable[..., NpuInference], expected: NpuInference, name: str, layout: Layout, placed: Path
) -> Compared:
    """Every clock of every sample, on both netlists. Energy is of one sample, and leaves out external memory."""
    from dexgen.flows.asic.gates.npu import NpuGates
    from dexgen.verify.npu.hardware import PlayedDevice

    netlist, binary = layout.netlist, expected.compiled.binary
    both: dict[str, dict[str, Any]] = {}
    for when, path in (("before", netlist.verilog), ("after", placed)):
        log.info("Running %s on the netlist %s layout", name, when)
        gates = NpuGates(read_netlist(path, netlist.top, netlist.liberty, netlist.macros))
        outputs = infer(on=PlayedDevice(binary.npu, binary.memory, gates)).outputs
        activity, (reads, writes) = gates.activity, gates.accesses
        seconds = activity.clocks * netlist.period_ns * 1e-9
        if when == "before":
            logic = Meter(gates.netlist, netlist.period_ns).energy(activity)
            logic_j, leakage_j = logic.energy_j, logic.leakage_j
        else:
            total_w, leakage_w, files = _layout_watts(layout, gates.netlist, activity)
            logic_j, leakage_j = total_w * seconds, leakage_w * seconds
        idle_j = seconds * sum(memory.macro.leakage_w for memory in gates.netlist.memories)
        sram_j = idle_j + sum(reads[kind] * m.read_j + writes[kind] * m.write_j for kind, m in netlist.macros.items())
        each = 1 / expected.samples
        totals = (logic_j + sram_j) * each, (leakage_j + idle_j) * each, seconds * each
        both[when] = _figures(*totals, expected.macs // expected.samples)
        both[when] |= {"logic_j": logic_j * each, "sram_j": sram_j * each}
        both[when]["outputs_right"] = all(np.array_equal(outputs[key], x) for key, x in expected.outputs.items())
    work = {"clocks": round(activity.clocks * each), "macs": expected.macs // expected.samples}
    both["after"] |= {**work, "model": name, "samples": expected.samples}
    return both, files
