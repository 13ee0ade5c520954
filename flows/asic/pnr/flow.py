"""`pnr`: a folder's netlist to a routed layout, with its area, timing and power."""

from __future__ import annotations

import importlib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dexgen.constraints import DEFAULT_UTILISATION_PERCENT
from dexgen.errors import BadInput, ToolError
from dexgen.flows.asic.description import NANGATE45
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.memories import implementations, macros_of
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.pnr.cells import area_figures, read_cells
from dexgen.flows.asic.pnr.settings import check_platform
from dexgen.flows.asic.pnr.steps import ROUTING_METRICS, SLACKS, STEPS, Layout
from dexgen.flows.asic.synthesis import netlist_inputs, netlist_of, platform_for
from dexgen.flows.asic.timing import metrics
from dexgen.flows.operands import Operands
from dexgen.generated import Generated, open_generated
from dexgen.includes import standalone
from dexgen.options import Choice
from dexgen.provenance import file_entry
from dexgen.support.files import StrPath
from dexgen.support.folder import check_section, digest
from dexgen.support.tools import require
from dexgen.support.values import whole_number

SECTION = "pnr"
UTILISATION_LIMITS_PERCENT = (10, 85)
STOPS = STEPS[STEPS.index("placement") :]
_EXPORTED = ("netlist.v", "layout.def")
_ALSO_WRITTEN = ("timing.txt", "design.sdc", "layout.png", "layout.spef", "layout.gds", "power.txt", "result.json")
_BEFORE = ("area_um2", "memory_area_um2", "total_area_um2", "cells", "slack_ns")
_PARASITICS = {
    "extracted": "extracted",
    "routes": "estimated from global routes",
    "placement": "estimated from placement",
}


def check_ready(platform: Platform, macros: Iterable[Macro] = (), routed: bool = True) -> None:
    """Refuse, before any long work, what would stop `pnr` later."""
    check_platform(platform, macros, routed)
    require("openroad")
    for extra in ("numba", "matplotlib", *["klayout"] * routed):
        importlib.import_module(extra)


def routed_netlist(generated: Generated, platform: Platform) -> Path | None:
    """The netlist that `pnr` left, unless the RTL has changed since or it is of another platform."""
    path, last = generated.folder / SECTION / "netlist.v", generated.result(SECTION, stale=True)
    of_this_rtl = last and not {"design", "verilog", "rtl"} & {*generated.changes(SECTION)}
    same_cells = last and last.get("platform", NANGATE45) == platform.name
    return standalone(path) if of_this_rtl and same_cells and path.is_file() else None


def pnr(
    folder: StrPath,
    utilisation_percent: int = DEFAULT_UTILISATION_PERCENT,
    rcx_rules: StrPath | None = None,
    operands: Operands | None = None,
    mode: str = "relu",
    until: str = STEPS[-1],
    platform: StrPath | None = None,
    rule_deck: bool = False,
    model: StrPath | None = None,
    inputs: StrPath | None = None,
) -> dict[str, Any]:
    """Lay out the folder's netlist into `folder/pnr`.

    Args:
        folder: A design folder, from `generate`.
        utilisation_percent: How much of the core's area the cells fill.
        rcx_rules: Rules for extracting the wires, in place of the platform's.
        operands: A bare engine's power is that of these, as in `simulate`, or else of a seeded layer that fills it.
        mode: Of those operands: "linear", "relu" or "sign".
        until: The last step to run.
        platform: As for `synth`, and by default the folder's last.
        rule_deck: Run the platform's KLayout rules on the GDS.
        model: An NPU's power is that of this INT8 model, if it is given.
        inputs: For that model.

    Returns:
        The report. Missed timing and violations are there, not raised.

    Raises:
        BadInput: A setting cannot be used, or the platform lacks something.
        ToolError: OpenROAD is missing or failed.
    """
    generated, until = open_generated(folder), Choice("step", STEPS[-1], STOPS, "").read(until)
    utilisation_percent = whole_number("utilisation", utilisation_percent, *UTILISATION_LIMITS_PERCENT)
    routed, technology = until == STEPS[-1], platform_for(generated, platform)
    if rcx_rules is not None and not Path(rcx_rules).is_file():
        raise BadInput(f"the OpenRCX rules {rcx_rules} are not a file")
    if not routed and (rcx_rules is not None or rule_deck):
        asked = "the rule deck" if rule_deck else "extraction"
        raise BadInput(f"{asked} needs routed wires, but the flow is to stop after {until}")
    check_section(folder, SECTION, [f"{SECTION}/{name}" for name in (*_EXPORTED, *_ALSO_WRITTEN)])
    deck = technology.need("rule_deck")[0] if rule_deck else None
    check_ready(technology, macros_of(implementations(generated, technology)).values(), routed)
    if deck:
        require("klayout")
    if routed and rcx_rules is None and technology.layout.get("rcx_rules"):
        rcx_rules = technology.need("rcx_rules")[0]
    from dexgen.flows.asic.pnr import energy, picture

    work = energy.workload(generated, operands, mode, model, inputs)
    netlist = netlist_of(generated, platform)
    layout = Layout(netlist, utilisation_percent)
    given = {"constraints": netlist.sdc, "rules": rcx_rules, "operands": operands, "lef": layout.lefs, "deck": deck}
    used = netlist_inputs(generated, netlist, **given, model=model, input=inputs)
    for name in STEPS[: STEPS.index(until) + 1]:
        layout.advance(name)
    timing = layout.finish(None if rcx_rules is None else Path(rcx_rules))
    final = layout.run("export", {}, [*_EXPORTED, "cells.txt"], ["die_um"])
    cells, (width_um, height_um) = read_cells(final / "cells.txt"), map(float, metrics(final, "die_um")[0].split())
    power, files = work(layout, final / "netlist.v") if work else ({"before": {}, "after": {}}, {})

    violations = [int(count) for count in metrics(layout.routing, *ROUTING_METRICS)] if layout.routing else [None, None]
    before = generated.result("synth", stale=True) or {}
    report = {
        **area_figures(cells, read_liberty(netlist.liberty), netlist.macros),
        "macros": dict(Counter(cell.kind for cell in cells if cell.kind in netlist.macros)),
        "die_um": [width_um, height_um],
        "die_area_um2": round(width_um * height_um, 1),
        "wire_length_um": _wire_length_um(layout),
        "period_ns": netlist.period_ns,
        "clock_latency_ns": layout.clock_latency_ns,
        **{name: round(timing.worst(name), 3) for name in SLACKS},
        "corners": {corner: {n: round(s, 3) for n, s in own.items()} for corner, own in timing.corners.items()},
        "timing_met": timing.met,
        **dict(zip(ROUTING_METRICS, violations, strict=True)),
        "electrical_violations": timing.electrical_violations,
        "repairs_after_routing": layout.repairs,
        "parasitics": _PARASITICS[layout.parasitics],
        **power["after"],
        "before_layout": {**{name: before[name] for name in _BEFORE if name in before}, **power["before"]},
        "openroad_cpu_seconds": round(layout.cpu_seconds),
        "until": until,
        "utilisation_percent": utilisation_percent,
        "platform": technology.name,
        "tools": {"openroad": layout.openroad.version},
    }
    files |= {name: final / name for name in _EXPORTED} | {"timing.txt": timing.report, "design.sdc": layout.sdc}
    files["layout.png"] = picture.draw(generated.top, cells, report["die_um"], final / "layout.def", netlist.macros)
    files |= {f"logs/{name}.log": step / "log" for name, step in layout.done.items()}
    files |= {"violations.txt": layout.routing / "violations.txt"} if layout.routing and violations[0] else {}
    files |= {"layout.spef": layout.spef} if layout.spef else {}
    if routed:
        from dexgen.flows.asic.pnr.gds import write_gds
        from dexgen.flows.asic.pnr.rule_deck import run_rule_deck

        files["layout.gds"], report["abstract_macros"] = gds = write_gds(netlist, layout.lefs, final / "layout.def")
        if deck:
            report["rule_deck"], files["rule_deck.lyrdb"] = run_rule_deck(deck, gds[0], generated.top)
    used.append(
        file_entry(generated.folder, "layout", generated.folder / SECTION / "netlist.v", digest(final / "netlist.v"))
    )
    generated.save_result(SECTION, report, files, used)
    paths = {"def": "layout.def", "netlist": "netlist.v", "picture": "layout.png", "gds": "layout.gds"}
    where = (generated.folder / SECTION).absolute()
    return {**report, **{key: str(where / name) for key, name in paths.items() if name in files}}


def _wire_length_um(layout: Layout) -> int:
    """Of the last step's wires: routed, globally routed, or the half perimeters of placed nets."""
    name = [name for name in STEPS if name in layout.done][-1]
    step, label = layout.routing or layout.done[name], "Total wire ?length" if "route" in name else "legalized HPWL"
    if lengths := re.findall(rf"{label}[ :=]+(\d+)", step.log):
        return int(lengths[-1])
    raise ToolError(f"OpenROAD reported no wire length: see {step / 'log'}")
