"""`synth`: the Verilog in a folder to a netlist of library cells, with its area and timing."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dexgen.constraints import DEFAULT_PERIOD_NS, render, sdc
from dexgen.errors import BadInput
from dexgen.flows.asic.area import area_report
from dexgen.flows.asic.buffering import add_buffers
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.mapping import map_design
from dexgen.flows.asic.memories import implementations, macros_of, memory_report
from dexgen.flows.asic.orfs import platform_folder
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
    """A hierarchical netlist of library cells, and what it was made for. Its `macros` are left undefined."""

    verilog: Path
    sdc: Path
    top: str
    platform: Platform
    period_ns: float
    macros: Mapping[str, Macro] = field(default_factory=dict)

    @property
    def liberty(self) -> Path:
        return self.platform.liberty


def synth(
    folder: StrPath,
    period_ns: float | None = None,
    liberty: Liberty = None,
    dont_use: str | Iterable[str] = (),
    platform: StrPath | None = None,
) -> dict[str, Any]:
    """Synthesise the Verilog now in `folder` into `folder/synth`.

    Args:
        folder: A design folder, from `generate`.
        period_ns: The clock period. By default the platform's, or 2.
        liberty: In place of a platform, a library's Liberty file or files, plain or gzipped.
        dont_use: Patterns, such as "*_X32", of cells to leave out.
        platform: A known platform's folder, or a TOML file that describes one. By default the one that the folder was
            last synthesised on, or else "nangate45", which is dexgen's own copy.

    Returns:
        The report of its area and timing. Missed timing is there, not raised.

    Raises:
        BadInput: The period, platform or library cannot be used.
        ToolError: A tool is missing or failed.
    """
    generated = open_generated(folder)
    if platform is None and not liberty:
        with contextlib.suppress(BadInput):  # A damaged result is replaced, as its message says.
            platform = _last_source(generated)
    return synthesise(generated, period_ns, Platform.of(liberty, dont_use, platform))


def default_period_ns(platform: Platform) -> float:
    return float(platform.description.get("period_ns", DEFAULT_PERIOD_NS))


def check_settings(period_ns: float | None, platform: Platform | None = None) -> float:
    """Refuse a period or platform that `synth` would refuse, before any long work. Returns the period to use."""
    least, most = PERIOD_LIMITS_NS
    period_ns = default_period_ns(platform or Platform()) if period_ns is None else period_ns
    if not least <= period_ns <= most:
        raise BadInput(f"period must be from {least:g} to {most:g} ns, not {period_ns:g}")
    if platform and platform != Platform():
        Roles(read_liberty(platform.usable))
        protect([platform.anchor, *platform.files])
        log.debug("%s has %d macros", platform.name, len(platform.macros))  # Reading them is what checks them.
    return period_ns


def synthesise(generated: Generated, period_ns: float | None, platform: Platform) -> dict[str, Any]:
    """As `synth`, on exactly `platform`."""
    generated.check_section(SECTION, ["netlist.v", "netlist.json", "design.sdc", "timing.txt"])
    period_ns = check_settings(period_ns, platform)
    cells, memories = platform.usable, implementations(generated, platform)
    settings = {"period": float(period_ns), "dont_use": platform.dont_use}
    used = record(generated.folder, liberty=platform.files, settings=settings)
    used += record(generated.folder, platform=platform.anchor)
    roles, yosys, sta = Roles(read_liberty(cells)), require("yosys"), require("sta")

    log.info("Mapping %s to %s with Yosys", generated.top, roles.library.name)
    modules, macros = map_design(generated, cells, roles, period_ns, memories), macros_of(memories)
    add_buffers(modules, roles, macros.values())
    inputs: dict[str, Content] = {
        "cells.lib": cells,
        "macros.v": "".join(macro.verilog() for macro in macros.values()),
        "modules.json": json.dumps({"modules": modules}),
        "link.ys": render(Path(__file__).with_name("link.ys"), top=generated.top),
    }
    linked = run_step("yosys-link", [[yosys, "-q", "link.ys"]], inputs, ["netlist.v", "netlist.json"])
    written = json.loads((linked / "netlist.json").read_text())["modules"]
    area = area_report({name: written[name] for name in modules if name in written}, generated.top, roles, macros)

    log.info("Timing %s cells with OpenSTA", f"{area['cells']:,}")
    buffer, units = roles.buffers[0], roles.library.units
    load = _OUTPUT_LOAD_BUFFERS * buffer.pins[buffer.inputs[0]].capacitance_ff / units.capacitance_ff
    constraints = sdc(period_ns, buffer.name, round(load, 6), units.time_ns, generated.design.scan)
    timed = {}
    for corner in platform.corners:
        models = [macro.liberty[corner] for macro in macros.values()]
        timed[corner] = analyse(
            linked / "netlist.v", generated.top, platform.usable_at(corner), constraints, period_ns, models
        )
    worst = min(timed, key=lambda corner: (timed[corner][0]["slack_ns"], -timed[corner][0]["critical_path_ns"]))

    report = {
        **area,
        **memory_report(generated, memories, area["area_um2"]),
        **timed[worst][0],
        "corner": worst,
        "critical_path_ns_by_corner": {corner: timing["critical_path_ns"] for corner, (timing, _) in timed.items()},
        "period_ns": period_ns,
        "library": roles.library.name,
        **platform.as_dict(),
        "tools": {tool.name: tool.version for tool in (yosys, sta)},
    }
    files: dict[str, Content] = {name: linked / name for name in ("netlist.v", "netlist.json")}
    files |= {"design.sdc": constraints, "timing.txt": timed[worst][1]}
    files |= {"memories.v": "".join(macro.model() for macro in macros.values())} if macros else {}
    files |= platform_folder(generated, platform, roles, memories, period_ns)
    used.append(
        file_entry(generated.folder, "netlist", generated.folder / SECTION / "netlist.v", digest(files["netlist.v"]))
    )
    generated.save_result(SECTION, report, files, used)
    return {**report, "netlist": str((generated.folder / SECTION / "netlist.v").absolute())}


def netlist_of(generated: Generated, source: StrPath | None = None) -> Netlist:
    """The folder's netlist. If it is missing or stale, it is made first, with the last period and platform.

    `source` names the platform that it must be for. If that is not the last, it is made at that platform's own period.
    """
    folder = generated.folder / SECTION
    last, platform = generated.result(SECTION, stale=True) or {}, platform_for(generated, source)
    same = platform == last_platform(generated)
    period_ns = last["period_ns"] if same and "period_ns" in last else default_period_ns(platform)
    protect([platform.anchor, *platform.files])
    verilog, constraints = folder / "netlist.v", folder / "design.sdc"
    stale = set(generated.changes(SECTION)) - {DEXGEN, "netlist"}  # An edited netlist is the user's to check.
    unfiltered = last.get("liberty") and "dont_use" not in last  # Format 1 kept no cells out of such a netlist.
    built = implementations(generated, platform)
    stored = {name: (row.get("source"), row.get("macros")) for name, row in last.get("memories", {}).items()}
    wanted = memory_report(generated, built, 0).get("memories", {})
    stale |= {name for name, row in wanted.items() if stored.get(name) != (row["source"], row["macros"])}
    if stale or unfiltered or not (same and last and verilog.exists() and constraints.exists()):
        synthesise(generated, period_ns, platform)
    return Netlist(standalone(verilog), constraints, generated.top, platform, period_ns, macros_of(built))


def _last_source(generated: Generated) -> Path | None:
    last = generated.result(SECTION, stale=True) or {}
    for anchor in generated.input_files(SECTION, "platform"):
        return anchor if anchor.name == Path(last["platform"]).name else anchor.parents[1]
    return None


def last_platform(generated: Generated) -> Platform:
    """The platform of the folder's last synthesis, stale or not."""
    last = generated.result(SECTION, stale=True) or {}
    liberty = last.get("liberty") and generated.input_files(SECTION, "liberty")
    return Platform.of(liberty, last.get("dont_use", ()), _last_source(generated))


def platform_for(generated: Generated, source: StrPath | None) -> Platform:
    """The platform `source`, or by default the folder's last. If they are one, the cells last excluded stay so."""
    last = last_platform(generated)
    if source is None:
        return last
    chosen = Platform.of(source=source)
    same = not last.given and len({each.source and each.source.resolve() for each in (chosen, last)}) == 1
    return last if same else chosen


def netlist_inputs(generated: Generated, netlist: Netlist, **others: object) -> MadeFrom:
    """What a result on `netlist` is made from, with the `others` that `dexgen.provenance.record` takes."""
    files = record(generated.folder, netlist=netlist.verilog, liberty=netlist.platform.files, **others)
    return [{"role": "synthesis", "sha256": generated.synthesis_digest()}, *files]
