"""The DEX processing element against its targets, and the speed of the commands that make and run it."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np
from _harness import cold_cache, dexgen, keep

from dexgen.flows import simulate


def cycles_on_rtl(folder: Path, fan_in: int) -> int:
    return int(simulate(folder, {"x": np.ones((1, fan_in), "i1"), "w": np.ones((1, fan_in), "i1")}).cycles[0, 0])


def simulation_speed(folder: Path, on: str, windows: int) -> dict[str, Any]:
    """64 filters of fan-in 1,152 on random operands, through the command and through Python."""
    rng = np.random.default_rng(0)
    operands = {"x": rng.integers(0, 128, (windows, 1152), "i1"), "w": rng.integers(-127, 128, (64, 1152), "i1")}
    np.savez(folder / "v.npz", **operands)
    timed = dexgen("simulate", folder, folder / "v.npz", "-o", folder / "out.npz", "--on", on, "--json")
    began = time.perf_counter()
    simulate(folder, operands, on=on)
    python_s = round(time.perf_counter() - began, 2)
    return {"clocks": timed.report["clocks"], "cli_s": timed.seconds, "python_s": python_s, "mib": timed.peak_mib}


def main() -> None:
    with cold_cache() as scratch:
        folder = scratch / "dex"
        figures: dict[str, Any] = {"help_s": min(dexgen("--help").seconds for _ in range(5))}
        figures["generate_s"] = dexgen("generate", "-o", folder).seconds
        largest = dexgen("generate", "-o", scratch / "largest", "--groups", 128, "--lanes", 256)
        figures["generate_128x256_s"] = largest.seconds
        run = dexgen("run", "-o", folder, "--json")
        figures |= {"run_s": run.seconds, "run_peak_mib": run.peak_mib}
        figures["transactions"] = run.report["verify"]["transactions"]
        wanted = ("area_um2", "cells", "critical_path_ns", "area_by_module", "area_by_class", "tools")
        figures |= {name: run.report["synth"][name] for name in wanted}
        figures["cycles"] = {"one group": cycles_on_rtl(folder, 64), "64 groups": cycles_on_rtl(folder, 4096)}
        for on, windows in (("rtl", 100), ("rtl", 1000), ("model", 10_000), ("model", 100_000)):
            figures[f"simulate {windows} windows on {on}"] = simulation_speed(folder, on, windows)
    keep("dex", figures)


if __name__ == "__main__":
    main()
