"""`verify` with `--gates` and `--formal`: the netlists now in a folder, simulated and proved."""

from __future__ import annotations

import functools
import logging
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dexgen.errors import BadInput, CheckFailed
from dexgen.flows import verification
from dexgen.flows.asic.cell_models import DEFINES, clock_gate_models, functions_of, simulation_models
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.memories import implementations
from dexgen.flows.asic.pnr.flow import routed_netlist
from dexgen.flows.asic.synthesis import check_settings, last_platform, netlist_inputs, netlist_of, platform_for
from dexgen.flows.asic.verilog_text import port_declarations
from dexgen.flows.asic.wrapper_check import check_wrappers
from dexgen.flows.cache import Findings, cached_check
from dexgen.generated import Generated, open_generated
from dexgen.hdl import scanning
from dexgen.npu.design import npu_of
from dexgen.options import read_seed
from dexgen.provenance import MadeFrom, record
from dexgen.support.files import StrPath
from dexgen.support.folder import Content, digest
from dexgen.support.tools import StepFailed, require
from dexgen.support.values import whole_number
from dexgen.verify.formal import PROOF_SECONDS
from dexgen.verify.formal.equivalence import Description, prove_equal
from dexgen.verify.formal.properties import prove_properties
from dexgen.verify.formal.solver import PROVED, Verdict
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.tally import failed_report

log = logging.getLogger(__name__)

GATES, ROUTED, FORMAL, MEMORIES = "gates", "routed", "formal", "memories"
"""The sections of the folder, which are also the keys of the report."""
_ICARUS_CELL_CLOCKS = 10_000_000
_ICARUS_CLOCKS = (200, 1000)
_NPU_CASE_CLOCKS = 12_000  # The longest case sets the time, since 64 run side by side.


class _Gates(NamedTuple):
    path: Path
    liberty: Path
    made_from: MadeFrom
    macros: Mapping[str, Macro]

    def described(self, hollow: Mapping[str, str] = {}) -> Description:
        """With nothing inside its macros, and with the Verilog in `hollow` in place of those modules."""
        empty = {name: m.verilog(f"assign \\{m.pins['q']} = 0;\n") for name, m in self.macros.items()} | dict(hollow)
        replaced = rf"^module (?:{'|'.join(hollow)})\(.*?^endmodule\n"
        netlist = re.sub(replaced, "", self.path.read_text(), flags=re.M | re.S) if hollow else self.path
        sources: dict[str, Content] = {"netlist.v": netlist, "clock_gates.v": clock_gate_models(self.liberty)}
        sources |= {"memories.v": "".join(empty.values())} if empty else {}
        return Description(str(self.path), sources, functions_of(self.liberty))


def verify(
    folder: StrPath,
    seed: int = 0,
    gates: bool = False,
    formal: bool = False,
    proof_seconds: int = PROOF_SECONDS,
    platform: StrPath | None = None,
) -> dict[str, Any]:
    """Check the RTL now in `folder`; then, if asked, its netlists by simulation and by proof.

    With `gates`, `formal` or `platform`, each memory that is built from macros is also simulated against its RTL.

    Args:
        folder: A design folder, from `generate`.
        seed: Of the random stimulus.
        gates: Also simulate the netlists.
        formal: Also prove the netlists equal to the RTL, and the RTL's promises.
        proof_seconds: A proof that takes longer has not passed.
        platform: As for `synth`, and by default the folder's last.

    Returns:
        The RTL's report, with one more under `memories`, `gates`, `routed` or `formal` for each further check. `passed`
        and `transactions` speak for all of them.

    Raises:
        BadInput: The folder or a setting cannot be used.
        ToolError: A tool is missing or failed.
    """
    generated, seed = open_generated(folder), read_seed(seed)
    proof_seconds = whole_number("proof seconds", proof_seconds, 1, 7 * 24 * 3600)
    if not gates and not formal and platform is None:
        return verification.verify(folder, seed)
    if (gates or formal) and generated.design.has_axi_shell:
        raise BadInput("the AXI shell's netlist cannot be checked: check its engine, generated without --shell")
    for section in (verification.SECTION, MEMORIES, *[GATES, ROUTED] * gates, *[FORMAL] * formal):
        generated.check_section(section, verification.MISMATCH_FILES)
    check_settings(None, technology := platform_for(generated, platform))
    netlists = _netlists(generated, platform) if gates or formal else {}
    report = verification.verify(folder, seed)

    further = {section: _simulate(generated, section, found, seed) for section, found in netlists.items() if gates}
    if rows := check_wrappers(generated, technology, seed):
        wrong = [name for name, row in rows.items() if not row["passed"]]
        checked: dict[str, Any] = {"passed": not wrong, "modules": rows, "platform": technology.name}
        checked |= {"failure": f"{wrong[0]} and the macros that replace it read different words"} if wrong else {}
        used = record(generated.folder, liberty=technology.files)
        further[MEMORIES] = verification.saved(generated, MEMORIES, checked, {}, used)
    if formal:
        further[FORMAL] = _prove(generated, netlists[GATES], netlists.get(ROUTED), proof_seconds)
    parts = [report, *further.values()]
    totals = {"passed": all(p["passed"] for p in parts), "transactions": sum(p.get("transactions", 0) for p in parts)}
    return {**report, **totals, **further}


def _netlists(generated: Generated, platform: StrPath | None) -> dict[str, _Gates]:
    """The synthesised netlist, and the layout's if it is on the same platform."""
    made = netlist_of(generated, platform)
    netlists = {GATES: _Gates(made.verilog, made.liberty, netlist_inputs(generated, made), made.macros)}
    if routed := routed_netlist(generated, made.platform):
        used = record(generated.folder, layout=routed, liberty=made.liberty)
        netlists[ROUTED] = _Gates(routed, made.liberty, used, made.macros)
    return netlists


def _simulate(generated: Generated, section: str, netlist: _Gates, seed: int) -> dict[str, Any]:
    """All the stimulus on two-valued gates that power up at random, and some under Icarus, where they power up as X."""
    from dexgen.flows.asic.gates.netlist import read_design_netlist
    from dexgen.flows.asic.gates.npu import NpuGates
    from dexgen.flows.asic.gates.simulator import GateSimulator

    path, liberty, made_from, macros = netlist
    log.info("Checking %s", path)
    models, origin = simulation_models(liberty, macros)
    bench = Cosimulation("iverilog", {"cells.v": models, "netlist.v": path}, generated.top, generated.ports, DEFINES)
    icarus = require("iverilog")
    settings = [digest(models), str(icarus), seed]

    def simulate() -> Findings:
        try:
            flat = read_design_netlist(generated, path, liberty, macros)
            player = (NpuGates if generated.design.is_npu else GateSimulator)(flat, seed)
        except (BadInput, StepFailed) as error:
            raise CheckFailed(f"{path} is not a netlist of this design: {error}") from error
        clocks = int(np.clip(_ICARUS_CELL_CLOCKS // flat.size, *_ICARUS_CLOCKS))
        if isinstance(player, NpuGates):
            from dexgen.verify.npu.checking import check_npu

            return check_npu(npu_of(generated.design), {"gates": player}, [(bench, clocks)], seed, _NPU_CASE_CLOCKS)
        return verification.check(generated, {"gates": player}, [(bench, clocks)], seed)

    try:
        report, files = cached_check(generated, settings, simulate, [entry for entry in made_from if "path" in entry])
    except CheckFailed as error:
        report, files = failed_report(seed, error), {}
    report |= {"netlist": str(path.relative_to(generated.folder))}
    report |= {"cell_models": origin, "tools": {"iverilog": icarus.version}}
    return verification.saved(generated, section, report, files, made_from)


def prove_netlist(generated: Generated, netlist: _Gates, seconds: float) -> dict[str, Verdict]:
    """Each module against its RTL. A macro has no gates: what goes into its memory must agree, and the rest is free."""
    built = implementations(generated, last_platform(generated))
    hollow = {
        name: "\n".join([*port_declarations(generated.sources[f"{name}.v"]), "assign q = 0;", "endmodule\n"])
        for name in built
        if built[name].macros
    }
    rtl = Description("the RTL", {**generated.sources, **{f"{name}.v": text for name, text in hollow.items()}})
    kept = [name for name in generated.modules if name not in generated.flatten]
    log.info("Proving %d modules of the netlist equal to the RTL", len(kept))
    verdicts = prove_equal(rtl, netlist.described(hollow), kept, seconds)
    return {name: verdict for name, verdict in verdicts.items() if name not in hollow}


def _prove(generated: Generated, netlist: _Gates, routed: _Gates | None, seconds: float) -> dict[str, Any]:
    rows: dict[str, dict[str, Any]] = {"modules": {}, "layout": {}, "properties": {}}
    problems = []
    try:
        rows["modules"] = _with_merged(generated, prove_netlist(generated, netlist, seconds))
        if routed:
            log.info("Proving the layout's netlist equal to the synthesised one")
            cut = [*netlist.macros, generated.top]
            verdict = prove_equal(netlist.described(), routed.described(), cut, seconds)[generated.top]
            rows["layout"] = {str(routed.path.relative_to(generated.folder)): verdict.as_dict()}
        with scanning(generated.design.scan):
            rows["properties"] = prove_properties(generated, seconds)
    except CheckFailed as error:
        problems.append(str(error))

    judged = {name: row for kind in rows.values() for name, row in kind.items() if "merged_into" not in row}
    problems += [
        f"{name}: {row['status']} ({row['detail']})" for name, row in judged.items() if row["status"] != PROVED
    ]
    report: dict[str, Any] = {
        "passed": not problems,
        **rows,
        "counts": Counter(row["status"] for row in judged.values()),
    }
    report |= {"failure": "\n".join(problems)} if problems else {}
    report |= {"tools": {"yosys": require("yosys").version}}
    return verification.saved(
        generated, FORMAL, report, {}, [*netlist.made_from, *(routed.made_from if routed else ())]
    )


def _with_merged(generated: Generated, verdicts: dict[str, Verdict]) -> dict[str, dict[str, Any]]:
    """A row for every module. One that synthesis merges into others is proved only if they all are."""

    @functools.cache
    def hosts(name: str) -> frozenset[str]:
        if name in verdicts:
            return frozenset([name])
        return frozenset().union(*(hosts(parent) for parent, below in generated.modules.items() if name in below))

    rows = {name: verdict.as_dict() for name, verdict in verdicts.items()}
    for name in sorted(generated.flatten):
        into = sorted(hosts(name))
        worst = next((verdicts[host] for host in into if verdicts[host].status != PROVED), Verdict(PROVED))
        rows[name] = {**worst.as_dict(), "merged_into": into}
    return rows
