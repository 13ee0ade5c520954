"""A sweep of 24 designs from an empty step cache, again with nothing to do, and then scored on the U-Net."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from _harness import OUTPUT, ROOT, cold_cache, dexgen, keep
from _unet import UNET, unet_patch


def timed(*arguments: object) -> tuple[dict[str, Any], Any]:
    """Wall time, the CPU time of dexgen and all its tools, and their peak memory; and the command's report."""
    run = dexgen(*arguments, "--json")
    return {"seconds": run.seconds, "cpu_seconds": run.cpu_seconds, "mib": run.peak_mib}, run.report


def main() -> None:
    figures: dict[str, Any] = {}
    with cold_cache() as scratch:
        spec, out = ROOT / "examples" / "sweep.toml", scratch / "out"
        figures["cold"], swept = timed("sweep", spec, "-o", out, "-j", 2)
        modules = [json.loads((out / row["details"]).read_text())["synth"]["area_by_module"] for row in swept["points"]]
        figures["points"], figures["modules_in_all_points"] = len(modules), sum(map(len, modules))
        figures["modules_mapped"] = sum(step.is_dir() for step in scratch.glob("*/yosys-map-*"))
        figures["resumed"], _ = timed("sweep", spec, "-o", out)
        keep("sweep", figures)

        figures["patch"], patch = unet_patch()
        np.save(scratch / "patch.npy", patch)
        scored = f'model = {json.dumps(str(UNET))}\ninputs = "patch.npy"\nsign = "logits"\n'
        (spec := scratch / "unet.toml").write_text(scored + (ROOT / "examples" / "sweep.toml").read_text())
        figures["adding_the_unet"], swept = timed("sweep", spec, "-o", out, "-j", 2)
        figures["recommended"] = {
            key: swept["recommended"][key] for key in ("name", "area_um2", "latency_s", "energy_j")
        }
        figures["report"], _ = timed("report", out, "-o", OUTPUT / "sweep.html")
        (OUTPUT / "sweep.csv").write_bytes(Path(swept["csv"]).read_bytes())
    keep("sweep", figures)


if __name__ == "__main__":
    main()
