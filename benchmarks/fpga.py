"""Every engine on one ECP5, and the MMA's 16 blocks on the Zynq-7020.

Usage: fpga.py [--no-verify] [ROW ...]. Each design has 288 lanes of one activation bit, or 36 of eight, and takes
about a minute to route. Steps that are in the cache are not run again.
"""

from __future__ import annotations

import sys
import tempfile
from typing import Any

import numpy as np
from _harness import keep, table
from _unet import UNET, unet_patch

from dexgen.design import Design
from dexgen.flows import build_fpga, generate
from dexgen.flows.network.inference import infer

_PARALLEL = Design("parallel", groups=1, lanes=36, banks=1, filters=1, tile=2, policies="none", pipeline=3)
DESIGNS = {
    "mma": Design("mma"),
    "stream": Design("stream", groups=4, lanes=72, filters=1, tile=2, policies="none", pipeline=4),
    "parallel": _PARALLEL,
    "parallel with DSPs": _PARALLEL.replace(coding="multipliers"),
    "dex": Design("dex", groups=4, lanes=72, policies="end"),
    "isc": Design("isc", groups=1, lanes=288),
}
APPROXIMATE = {"isc"}  # It runs perceptrons, and not the U-Net.
ZYNQ = "mma, 16 blocks"


def built(design: Design, device: str, verify: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        generate(design, folder)
        report = build_fpga(folder, device, verify=verify)
    if "failure" in report:
        raise SystemExit(f"{design}: {report['failure']}")
    return {"design": design.as_dict(), **report}


def main(arguments: list[str]) -> None:
    verify = "--no-verify" not in arguments
    wanted = [name for name in (*DESIGNS, ZYNQ) if name in arguments] or [*DESIGNS, ZYNQ]
    source, patch = unet_patch()
    figures: dict[str, Any] = {}
    rows, outputs, yardstick = [], None, None
    for name in (name for name in DESIGNS if name in wanted):
        figures[name] = report = built(DESIGNS[name], "LFE5U-85F", verify)
        unet: list[object] = [""] * 4
        if name not in APPROXIMATE:
            inference = infer(UNET, patch, DESIGNS[name])
            outputs = outputs or inference.outputs
            if not all(np.array_equal(outputs[output], inference.outputs[output]) for output in outputs):
                raise SystemExit(f"{name} gives other U-Net outputs than the engines before it")
            report["unet_clocks"] = clocks = inference.total.clocks
            patches_s = report["fmax_mhz"] * 1e6 / clocks
            per_lut = patches_s / report["luts"]
            yardstick = yardstick or per_lut
            unet = [clocks, f"{patches_s:.2f}", f"{1000 * per_lut:.3f}", f"{per_lut / yardstick:.2f}"]
        counts = [report[key] for key in ("luts", "flip_flops", "block_rams", "dsps")]
        rows.append([name, *counts, f"{report['fmax_mhz']:.1f}", *unet])
        print(*rows[-1], file=sys.stderr, flush=True)
    if ZYNQ in wanted:  # A replay would only repeat the one block's, 16 times over.
        figures[ZYNQ] = built(Design("mma", blocks=16), "XC7Z020", verify=False)

    keep("fpga", figures)
    headers = ["engine", "LUTs", "flip-flops", "block RAMs", "DSPs", "MHz"]
    headers += ["U-Net clocks", "patches/s", "per 1,000 LUTs", "against the first"]
    table("fpga", f"LFE5U-85F, speed grade 6; one patch of {source}", headers, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
