"""`verify` with `--gates` and `--formal`: the netlists now in a folder, simulated and proved."""

from __future__ import annotations

import functools
import logging
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dexgen.errors import BadInput, CheckFailed
from dexgen.flows import verification
from dexgen.flows.asic.cell_models import DEFINES, clock_gate_models, functions_of, simulation_models
from dexgen.flows.asic.pnr.flow import routed_netlist
from dexgen.flows.asic.synthesis import netlist_inputs, netlist_of
from dexgen.flows.cache import Findings, cached_check
from dexgen.generated import Generated, open_generated
from dexgen.hdl import scanning
from dexgen.options import read_seed
from dexgen.provenance import MadeFrom, record
from dexgen.support.files import StrPath
from dexgen.support.folder import Content, digest
from dexgen.support.tools import StepFailed, nangate45, require
from dexgen.support.values import whole_number
from dexgen.verify.formal import PROOF_SECONDS
from dexgen.verify.formal.equivalence import Description, prove_equal
from dexgen.verify.formal.properties import prove_properties
from dexgen.verify.formal.solver import PROVED, Verdict
from dexgen.verify.sim.cosim import Cosimulation
from dexgen.verify.tally import failed_report

log = logging.getLogger(__name__)

GATES, ROUTED, FORMAL = "gates", "routed", "formal"
"""The sections of the folder, which are also the keys of the report."""
_ICARUS_CELL_CLOCKS = 10_000_000
_ICARUS_CLOCKS = (200, 1000)


class _Gates(NamedTuple):
    path: Path
    liberty: Path
    made_from: MadeFrom

    def described(self) -> Description:
        sources: dict[str, Content] = {"netlist.v": self.path, "clock_gates.v": clock_gate_models(self.liberty)}
        return Description(str(self.path), sources, functions_of(self.liberty))


def verify(
    folder: StrPath, seed: int = 0, gates: bool = False, formal: bool = False, proof_seconds: int = PROOF_SECONDS
) -> dict[str, Any]:
    """Check the RTL now in `folder`; then, if asked, its netlists by simulation and by proof.

    The report is the RTL's, with one more under `gates`, `routed` or `formal` for each further check. `passed`
    and `transactions` speak for all of them. A proof that takes over `proof_seconds` has not passed.
    """
    generated, seed = open_generated(folder), read_seed(seed)
    proof_seconds = whole_number("proof seconds", proof_seconds, 1, 7 * 24 * 3600)
    if not gates and not formal:
        return verification.verify(folder, seed)
    for section in (verification.SECTION, *[GATES, ROUTED] * gates, *[FORMAL] * formal):
        generated.check_section(section, verification.MISMATCH_FILES)
    synthesised = netlist_of(generated)
    netlists = {GATES: _Gates(synthesised.verilog, synthesised.liberty, netlist_inputs(generated, synthesised))}
    if routed := routed_netlist(generated):
        netlists[ROUTED] = _Gates(
            routed, cells := nangate45().liberty, record(generated.folder, layout=routed, liberty=cells)
        )
    report = verification.verify(folder, seed)

    further = {section: _simulate(generated, section, found, seed) for section, found in netlists.items() if gates}
    if formal:
        further[FORMAL] = _prove(generated, netlists[GATES], netlists.get(ROUTED), proof_seconds)
    parts = [report, *further.values()]
    totals = {"passed": all(p["passed"] for p in parts), "transactions": sum(p.get("transactions", 0) for p in parts)}
    return {**report, **totals, **further}


def _simulate(generated: Generated, section: str, netlist: _Gates, seed: int) -> dict[str, Any]:
    """All the stimulus on two-valued gates that power up at random, and some under Icarus, where they power up as X."""
    from dexgen.flows.asic.gates.netlist import read_design_netlist
    from dexgen.flows.asic.gates.simulator import GateSimulator

    path, liberty, made_from = netlist
    log.info("Checking %s", path)
    models, origin = simulation_models(liberty)
    bench = Cosimulation("iverilog", {"cells.v": models, "netlist.v": path}, generated.top, generated.ports, DEFINES)
    icarus = require("iverilog")
    settings = [digest(models), str(icarus), seed]

    def simulate() -> Findings:
        try:
            flat = read_design_netlist(generated, path, liberty)
            player = GateSimulator(flat, seed)
        except (BadInput, StepFailed) as error:
            raise CheckFailed(f"{path} is not a netlist of this design: {error}") from error
        clocks = int(np.clip(_ICARUS_CELL_CLOCKS // flat.size, *_ICARUS_CLOCKS))
        return verification.check(generated, {"gates": player}, [(bench, clocks)], seed)

    try:
        report, files = cached_check(generated, settings, simulate, [entry for entry in made_from if "path" in entry])
    except CheckFailed as error:
        report, files = failed_report(seed, error), {}
    report |= {"netlist": str(path.relative_to(generated.folder))}
    report |= {"cell_models": origin, "tools": {"iverilog": icarus.version}}
    return verification.saved(generated, section, report, files, made_from)


def _prove(generated: Generated, netlist: _Gates, routed: _Gates | None, seconds: float) -> dict[str, Any]:
    kept = [name for name in generated.modules if name not in generated.flatten]
    rows: dict[str, dict[str, Any]] = {"modules": {}, "layout": {}, "properties": {}}
    problems = []
    try:
        log.info("Proving %d modules of the netlist equal to the RTL", len(kept))
        verdicts = prove_equal(Description("the RTL", generated.sources), netlist.described(), kept, seconds)
        rows["modules"] = _with_merged(generated, verdicts)
        if routed:
            log.info("Proving the layout's netlist equal to the synthesised one")
            (verdict,) = prove_equal(netlist.described(), routed.described(), [generated.top], seconds).values()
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
