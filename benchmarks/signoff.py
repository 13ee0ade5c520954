"""Proofs and gate-level checks of the default designs; and, if OpenROAD is here, two routed layouts.

DEXGEN_RCX_RULES may name OpenRCX rules for Nangate45. DEXGEN_BENCH_FULL=1 also places the full-size `stream`.
"""

from __future__ import annotations

import os
from typing import Any

from _harness import cold_cache, dexgen, keep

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


def layout(options: list[Any], *settings: object) -> dict[str, Any]:
    with cold_cache() as scratch:
        dexgen("generate", "-o", scratch / "design", *options)
        done = dexgen("pnr", scratch / "design", *settings, "--json")
    figures = {key: value for key, value in done.report.items() if key not in ("def", "netlist", "picture")}
    return {"seconds": done.seconds, "peak_mib": done.peak_mib, **figures}


def main() -> None:
    figures: dict[str, Any] = {name: checks(options) for name, options in CHECKED.items()}
    if find("openroad"):
        rules = ["--rcx-rules", path] if (path := os.environ.get("DEXGEN_RCX_RULES")) else []
        figures |= {name: layout(options, *rules) for name, options in ROUTED.items()}
        if os.environ.get("DEXGEN_BENCH_FULL"):
            figures["stream, to its clock tree"] = layout(CHECKED["stream"], "--until", "timing_repair")
    else:
        figures["layouts"] = "skipped: no OpenROAD"
    keep("signoff", figures)


if __name__ == "__main__":
    main()
