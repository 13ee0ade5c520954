"""Proofs and gate-level checks of the default designs; and, if OpenROAD is here, two routed layouts.

DEXGEN_RCX_RULES may name OpenRCX rules for Nangate45. DEXGEN_BENCH_FULL=1 also places the full-size `stream`.
"""

from __future__ import annotations

import os
import time
from typing import Any

from _harness import cold_cache, dexgen, keep

from dexgen.flows import pnr
from dexgen.verify.tools import find

CHECKED = {
    "dex": [],
    "stream": ["--engine", "stream"],
    "dex 1x2": ["--groups", 1, "--lanes", 2],
}
ROUTED = {
    "dex 4x64": ["--groups", 4, "--lanes", 64],
    "stream 4x64": ["--engine", "stream", "--groups", 4, "--lanes", 64, "--filters", 1],
}


def checks(options: list[Any]) -> dict[str, Any]:
    """The RTL is checked and synthesised first, so that each time is that of the one further check."""
    with cold_cache() as scratch:
        folder = scratch / "design"
        dexgen("run", "-o", folder, *options)
        formal, gates = (dexgen("verify", folder, flag, "--json") for flag in ("--formal", "--gates"))
    proofs = formal.report["formal"]
    return {
        "formal": {"seconds": formal.seconds, "modules": len(proofs["modules"]), "verdicts": proofs["counts"]},
        "gates": {"seconds": gates.seconds, "peak_mib": gates.peak_mib, "runs": gates.report["gates"]["runs"]},
    }


def layout(options: list[Any], **settings: Any) -> dict[str, Any]:
    with cold_cache() as scratch:
        dexgen("generate", "-o", scratch / "design", *options)
        began = time.perf_counter()
        report = pnr(scratch / "design", **settings)  # Missed timing is a figure here, not a failure.
    figures = {key: value for key, value in report.items() if key not in ("def", "netlist", "picture")}
    return {"seconds": round(time.perf_counter() - began), **figures}


def main() -> None:
    figures: dict[str, Any] = {name: checks(options) for name, options in CHECKED.items()}
    if find("openroad"):
        rules = os.environ.get("DEXGEN_RCX_RULES") or None
        figures |= {name: layout(options, rcx_rules=rules) for name, options in ROUTED.items()}
        if os.environ.get("DEXGEN_BENCH_FULL"):
            figures["stream, to its clock tree"] = layout(CHECKED["stream"], until="clock_tree")
    else:
        figures["layouts"] = "skipped: no OpenROAD"
    keep("signoff", figures)


if __name__ == "__main__":
    main()
