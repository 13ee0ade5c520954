"""The DEX processing element against its targets, and the time that `run` takes for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from _harness import cold_cache, dexgen, keep

from dexgen.flows import simulate


def cycles_on_rtl(folder: Path, fan_in: int) -> int:
    return int(simulate(folder, {"x": np.ones((1, fan_in), "i1"), "w": np.ones((1, fan_in), "i1")}).cycles[0, 0])


def main() -> None:
    with cold_cache() as scratch:
        folder = scratch / "dex"
        run = dexgen("run", "-o", folder, "--json")
        figures: dict[str, Any] = {"run_s": run.seconds, "run_peak_mib": run.peak_mib}
        figures["transactions"] = run.report["verify"]["transactions"]
        wanted = ("area_um2", "cells", "critical_path_ns", "area_by_module", "area_by_class", "tools")
        figures |= {name: run.report["synth"][name] for name in wanted}
        figures["cycles"] = {"one group": cycles_on_rtl(folder, 64), "64 groups": cycles_on_rtl(folder, 4096)}
    keep("dex", figures)


if __name__ == "__main__":
    main()
