"""OpenROAD's steps in order. Each is cached, and hands its database to the next."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dexgen.constraints import clock_tree_sdc, render
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.pnr.settings import cells_at, layout_settings, macro_files, power_grid_script, tcl
from dexgen.flows.asic.roles import Roles
from dexgen.flows.asic.synthesis import Netlist
from dexgen.flows.asic.timing import ROUNDING_NS, metrics
from dexgen.support.folder import Content
from dexgen.support.tools import Command, Step, cores, require, run_step

log = logging.getLogger(__name__)

STEPS = ("floorplan", "power_grid", "placement", "clock_tree", "timing_repair", "global_route", "detailed_route")
ROUTING_METRICS = ("drc_violations", "antenna_violations")
SLACKS = ("slack_ns", "hold_slack_ns", "register_slack_ns")
MAX_REPAIRS = 3
_REPAIRS = ("global_repair", "route_repair")
_METRICS = {"clock_tree": ("clock_latency_ns",), "detailed_route": ROUTING_METRICS, "route_repair": ROUTING_METRICS}
_ONE_CORNER = ("floorplan", "power_grid", "clock_tree", "detailed_route", "parasitics", "fill", "export", "power")
"""These steps do not look for the worst corner, and are quicker with the first alone."""
_HERE = Path(__file__).parent
_STEP_SECONDS = 48 * 3600


class Timing(NamedTuple):
    """Each of `SLACKS` by corner, the pins over their limit of slew or load, and OpenROAD's own report."""

    corners: dict[str, dict[str, float]]
    electrical_violations: int
    report: Path

    def worst(self, slack: str) -> float:
        return min(slacks[slack] for slacks in self.corners.values())

    @property
    def met(self) -> bool:
        return min(map(self.worst, SLACKS)) >= -ROUNDING_NS


class Layout:
    """A netlist on its way to a layout."""

    def __init__(self, netlist: Netlist, utilisation_percent: int) -> None:
        self.openroad, self.netlist, platform = require("openroad"), netlist, netlist.platform
        self.done: dict[str, Step] = {}
        self.spef: Path | None = None
        self.routing: Step | None = None
        """The last step that routed wires."""
        self.sdc, self.clock_latency_ns, self.repairs = netlist.sdc.read_text(), 0.0, 0
        macros = macro_files(platform, netlist.macros.values(), "lef")
        self.lefs = [*platform.need("technology_lef"), *platform.need("lef"), *macros]
        roles = Roles(read_liberty(platform.usable))
        self._time_unit_ns = roles.library.units.time_ns
        ties = {side: tie for side, tie in (("lo", roles.tie_low), ("hi", roles.tie_high)) if tie}
        self._settings = layout_settings(platform) | {"top": netlist.top, "utilisation_percent": utilisation_percent}
        self._settings["tie_pins"] = [f"{tie.cell.name}/{tie.outputs[0]}" for tie in ties.values()]
        cells = " ".join(f"-{side}cell {tie.cell.name} {tie.outputs[0]}" for side, tie in ties.items())
        inputs: dict[str, Content] = {
            "cells.lib": platform.usable,
            "macros.v": "".join(macro.verilog() for macro in netlist.macros.values()),
            "netlist.v": netlist.verilog,
            "flatten.ys": render(_HERE / "flatten.ys", top=netlist.top, ties=cells),
        }
        flat = run_step("yosys-flatten", [[require("yosys"), "-q", "flatten.ys"]], inputs, ["flat.v"]) / "flat.v"
        self._design: dict[str, Content] = {"netlist.v": flat, **{f"{i}.lef": lef for i, lef in enumerate(self.lefs)}}

    def _libraries(self, corners: Sequence[str]) -> dict[str, Content]:
        """By corner. The cells' come first, because the first library sets the units of the constraints."""
        files: dict[str, Content] = {}
        for corner in corners:
            texts = dict.fromkeys(macro.liberty[corner] for macro in self.netlist.macros.values())
            files[f"{corner}/cells.lib"] = cells_at(self.netlist.platform, corner)
            files |= {f"{corner}/macro_{number}.lib": text for number, text in enumerate(texts)}
        return files

    def run(self, name: str, inputs: Mapping[str, Content], outputs: Sequence[str], wanted: Sequence[str] = ()) -> Step:
        """Run the Tcl file `name` on the layout so far."""
        log.info("OpenROAD: %s", name.replace("_", " "))
        script, corners = f"{name}.tcl", self.netlist.platform.corners[: 1 if name in _ONE_CORNER else None]
        command: Command = [self.openroad, "-no_init", "-no_splash", "-threads", str(cores()), "-exit", script]
        text = (_HERE / script).read_text()
        files = {
            **self._libraries(corners),
            **self._design,
            **({"layout.spef": self.spef} if self.spef else {}),
            **{file: _HERE / file for file in re.findall(r"^source (\S+)", text, re.M)},
            script: f"{text}metric cpu_seconds [user_run_time]\n",
            "settings.tcl": tcl({**self._settings, "corners": corners, "parasitics": self.parasitics}),
            "design.sdc": self.sdc,
            **inputs,
        }
        step = run_step(
            f"openroad-{name}", [command], files, outputs, seconds=_STEP_SECONDS, check=lambda s: metrics(s, *wanted)
        )
        self.done[f"{name}_{self.repairs}" if name in self.done or name in _REPAIRS else name] = step
        return step

    def advance(self, name: str) -> None:
        """Run a step that changes the layout: the next of `STEPS`, a repair or `fill`."""
        inputs = {"grid.tcl": power_grid_script(self.netlist.platform)} if name == "power_grid" else {}
        step = self.run(name, inputs, ["after.odb"], _METRICS.get(name, ()))
        self._design = {"before.odb": step / "after.odb"}
        if name == "clock_tree":
            self.clock_latency_ns = float(*metrics(step, *_METRICS[name]))
            self.sdc += clock_tree_sdc(self.clock_latency_ns, self._time_unit_ns)
        elif _METRICS.get(name) == ROUTING_METRICS:
            self.routing, self.spef = step, None

    def time(self, rules: Path | None = None) -> Timing:
        """At every corner; with OpenRCX `rules`, after extracting the routed wires."""
        if rules:
            self.spef = self.run("parasitics", {"rcx.rules": rules}, ["layout.spef"]) / "layout.spef"
        names = {corner: [f"{corner}.{slack}" for slack in SLACKS] for corner in self.netlist.platform.corners}
        wanted = ["electrical_violations", *(name for own in names.values() for name in own)]
        step = self.run("final_timing", {}, ["timing.txt"], wanted)
        corners = {c: dict(zip(SLACKS, map(float, metrics(step, *own)), strict=True)) for c, own in names.items()}
        return Timing(corners, int(*metrics(step, wanted[0])), step / "timing.txt")

    def finish(self, rules: Path | None) -> Timing:
        """Time the layout, and repair what its global routes or its extracted wires break. Fill it if it is routed."""
        repair = "route_repair" if rules else "global_repair" if list(self.done)[-1] == "global_route" else None
        timing = self.time(rules)
        while repair and self.repairs < MAX_REPAIRS and (timing.electrical_violations or not timing.met):
            self.repairs += 1
            self.advance(repair)
            timing = self.time(rules)
        if self.routing:
            self.advance("fill")
        return timing

    @property
    def cpu_seconds(self) -> float:
        """That OpenROAD took over the steps so far, whether it ran them now or before."""
        return sum(float(*metrics(step, "cpu_seconds")) for step in self.done.values())

    @property
    def parasitics(self) -> str:
        """What the wires' resistance and capacitance are taken from."""
        return "extracted" if self.spef else "routes" if "global_route" in self.done else "placement"
