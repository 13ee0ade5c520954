"""What the benchmarks have in common: where data and results are, and the U-Net's workload."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dexgen.flows.cli.output import print_table

ROOT = Path(__file__).parents[1]
OUT = ROOT / "build" / "bench"
DATA = Path(os.environ.get("DEXGEN_DATA", ROOT.parent / "shared" / "data"))
UNET = ROOT / "examples" / "unet" / "unet-int8.onnx"


def unet_patch() -> tuple[str, np.ndarray]:
    """Its source, and the patch with the most tumour: of the first test case, or else of the phantom."""
    from dexgen.flows.network.brats import load_case, phantom, tile

    cases = sorted((DATA / "brats" / "test").glob("*"))
    case = load_case(cases[0]) if cases else phantom()
    fullest = int(tile(case.regions)[:, 0].sum(axis=(1, 2)).argmax())
    return cases[0].name if cases else "the phantom", case.patches()[fullest : fullest + 1]


def table(name: str, title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, and keep it as `build/bench/<name>.md`."""
    print_table(title, headers, rows)
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (headers, ["---"] * len(headers), *rows)]
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / f"{name}.md").write_text("\n".join([title, "", *lines, ""]))
