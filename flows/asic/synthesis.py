"""`synth`: the Verilog in a folder to a netlist of library cells, with its area and timing."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dexgen.constraints import DEFAULT_PERIOD_NS, render, sdc
from dexgen.errors import BadInput
from dexgen.flows.asic.area import area_report
from dexgen.flows.asic.buffering import add_buffers
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.mapping import map_design
from dexgen.flows.asic.memories import memories_of, memory_report, without_stand_ins
from dexgen.flows.asic.platforms import Liberty, Platform
from dexgen.flows.asic.roles import Roles
from dexgen.flows.asic.timing import analyse
from dexgen.generated import Generated, open_generated
from dexgen.includes import standalone
from dexgen.provenance import DEXGEN, MadeFrom, file_entry, record
from dexgen.support.files import StrPath
from dexgen.support.folder import Content, digest
from dexgen.support.outputs import protect
from dexgen.support.tools import require, run_step

log = logging.getLogger(__name__)

SECTION = "synth"
PERIOD_LIMITS_NS = (0.05, 1000.0)
_OUTPUT_LOAD_BUFFERS = 5  # Each output drives the input capacitance of this many small buffers.


@dataclass(frozen=True)
class Netlist:
    """A hierarchical netlist of library cells, and what it was made for."""

    verilog: Path
    sdc: Path
    top: str
    platform: Platform
    period_ns: float

    @property
    def liberty(self) -> Path:
        return self.platform.liberty


def synth(
    folder: StrPath, period_ns: float = DEFAULT_PERIOD_NS, liberty: Liberty = None, dont_use: str | Iterable[str] = ()
) -> dict[str, Any]:
    """Synthesise the Verilog now in `folder` into `folder/synth`, and return the report of its area and timing.

    `liberty` is a library's Liberty file or files, plain or gzipped; Nangate45 by default. `dont_use` has patterns,
    such as "*_X32", of cells to leave out. Raises `BadInput` for a period or library that cannot be used.
    Missed timing is in the report, not raised.
    """
    return _synthesise(open_generated(folder), period_ns, Platform.of(liberty, dont_use))


def check_settings(period_ns: float, platform: Platform | None = None) -> None:
    """Refuse a period or library that `synth` would refuse, before any long work."""
    least, most = PERIOD_LIMITS_NS
    if not least <= period_ns <= most:
        raise BadInput(f"period must be from {least:g} to {most:g} ns, not {period_ns:g}")
    if platform and platform != Platform():
        Roles(read_liberty(platform.usable))


def _synthesise(generated: Generated, period_ns: float, platform: Platform) -> dict[str, Any]:
    generated.check_section(SECTION, ["netlist.v", "netlist.json", "design.sdc", "timing.txt"])
    check_settings(period_ns)
    cells = platform.usable
    used = record(
        generated.folder, liberty=platform.files, settings={"period": float(period_ns), "dont_use": platform.dont_use}
    )
    roles, yosys, sta = Roles(read_liberty(cells)), require("yosys"), require("sta")

    log.info("Mapping %s to %s with Yosys", generated.top, roles.library.name)
    modules = map_design(generated, cells, roles, period_ns)
    add_buffers(modules, roles)
    inputs: dict[str, Content] = {
        "cells.lib": cells,
        "modules.json": json.dumps({"modules": modules}),
        "link.ys": render(Path(__file__).with_name("link.ys"), top=generated.top),
    }
    linked = run_step("yosys-link", [[yosys, "-q", "link.ys"]], inputs, ["netlist.v", "netlist.json"])
    written = json.loads((linked / "netlist.json").read_text())["modules"]
    area = area_report(
        {name: written[name] for name in modules if name in written}, generated.top, roles, generated.memories
    )

    log.info("Timing %s cells with OpenSTA", f"{area['cells']:,}")
    buffer, units = roles.buffers[0], roles.library.units
    load = _OUTPUT_LOAD_BUFFERS * buffer.pins[buffer.inputs[0]].capacitance_ff / units.capacitance_ff
    constraints = sdc(period_ns, buffer.name, round(load, 6), units.time_ns)
    timing, timing_report = analyse(linked / "netlist.v", generated.top, cells, constraints, period_ns)

    report = {
        **area,
        **memory_report(generated),
        **timing,
        "period_ns": period_ns,
        "library": roles.library.name,
        **platform.as_dict(),
        "tools": {tool.name: tool.version for tool in (yosys, sta)},
    }
    files: dict[str, Content] = {name: linked / name for name in ("netlist.v", "netlist.json")}
    if memories_of(generated):
        files = without_stand_ins(generated, linked / "netlist.v")
    used.append(
        file_entry(generated.folder, "netlist", generated.folder / SECTION / "netlist.v", digest(files["netlist.v"]))
    )
    generated.save_result(SECTION, report, {**files, "design.sdc": constraints, "timing.txt": timing_report}, used)
    return {**report, "netlist": str((generated.folder / SECTION / "netlist.v").absolute())}


def netlist_of(generated: Generated) -> Netlist:
    """The folder's netlist. If it is missing or stale, it is made first, with the last period and library."""
    if memories_of(generated):
        raise BadInput("this needs gates, and a shell's memories are black boxes: generate the design without --shell")
    folder = generated.folder / SECTION
    last, platform = generated.result(SECTION, stale=True) or {}, last_platform(generated)
    period_ns = last.get("period_ns", DEFAULT_PERIOD_NS)
    protect(platform.given)
    verilog, constraints = folder / "netlist.v", folder / "design.sdc"
    stale = set(generated.changes(SECTION)) - {DEXGEN, "netlist"}  # An edited netlist is the user's to check.
    unfiltered = last.get("liberty") and "dont_use" not in last  # Format 1 kept no cells out of such a netlist.
    if stale or unfiltered or not (last and verilog.exists() and constraints.exists()):
        _synthesise(generated, period_ns, platform)
    return Netlist(standalone(verilog), constraints, generated.top, platform, period_ns)


def last_platform(generated: Generated) -> Platform:
    """The platform of the folder's last synthesis, stale or not."""
    last = generated.result(SECTION, stale=True) or {}
    return Platform.of(last.get("liberty") and generated.input_files(SECTION, "liberty"), last.get("dont_use", ()))


def netlist_inputs(generated: Generated, netlist: Netlist, **others: object) -> MadeFrom:
    """What a result on `netlist` is made from, with the `others` that `dexgen.provenance.record` takes."""
    files = record(generated.folder, netlist=netlist.verilog, liberty=netlist.platform.files, **others)
    return [{"role": "synthesis", "sha256": generated.synthesis_digest()}, *files]
