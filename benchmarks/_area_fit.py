"""Fit the NPU's area model to a few small syntheses: `python benchmarks/_area_fit.py` rewrites its coefficients."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dexgen.design import Design
from dexgen.flows import generate, synth
from dexgen.flows.npu.area import COEFFICIENTS_FILE, part_counts
from dexgen.flows.report.wiring import family
from dexgen.generated import Generated, open_generated
from dexgen.npu.design import npu_of

_LONG = {"tile": 64, "requantizers": 2, "sram_kib": 32, "bus": 32}
_WIDE = {"groups": 32, "tile": 8, "requantizers": 2, "sram_kib": 1024, "bus": 256}
FITTED = [
    Design(shell="npu", groups=8, lanes=16, tile=28, sram_kib=32),
    Design(shell="npu", groups=16, lanes=16, tile=28, sram_kib=32),
    Design(shell="npu", groups=8, lanes=128, policies="none", **_LONG),
    Design(shell="npu", lanes=48, coding="twos-complement", **_WIDE),
    Design("parallel", shell="npu", groups=16, lanes=2, tile=28, sram_kib=32),
    Design("parallel", shell="npu", groups=8, lanes=16, **_LONG),
]


def block_areas(generated: Generated) -> Counter[str]:
    """Each module's cells go to the nearest block above it."""
    modules, areas = generated.result("synth", stale=True)["area_by_module"], Counter[str]()
    blocks = part_counts(npu_of(generated.design))

    def add(module: str, copies: int, block: str) -> None:
        name = family(module).removeprefix("npu ")
        block = name if name in blocks and "npu" in module else block
        if (own := modules.get(module)) and own["instances"]:
            areas[block] += copies * own["area_um2"] / own["instances"]
        for child, count in generated.modules.get(module, {}).items():
            add(child, copies * count, block)

    add(generated.top, 1, "npu")
    return areas


def fitted_text(synthesised: Sequence[Generated]) -> str:
    """Least squares for each block."""
    npus, areas = [npu_of(each.design) for each in synthesised], list(map(block_areas, synthesised))
    lines = ["# The area of each part of an NPU in µm², on Nangate45 at 2 ns. benchmarks/_area_fit.py writes this.", ""]
    lines += [f"fitted = {[npu.digest for npu in npus]}"]
    for block in part_counts(npus[0]):
        counts = [part_counts(npu)[block] for npu in npus]
        parts = list(dict.fromkeys(part for own in counts for part in own))
        table = np.array([[own.get(part, 0) for part in parts] for own in counts])
        each = np.linalg.lstsq(table, np.array([own[block] for own in areas]))[0]
        lines += [
            "",
            f"[um2.{block}]",
            *(f"{json.dumps(part)} = {um2:.2f}" for part, um2 in zip(parts, each, strict=True)),
        ]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(FITTED))]
        for design, folder in zip(FITTED, folders, strict=True):
            generate(design, folder)
            synth(folder)
        COEFFICIENTS_FILE.write_text(fitted_text(list(map(open_generated, folders))))
