"""The U-Net's workload, and tables of results, for the benchmarks that use them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from _harness import DATA, ROOT
from _harness import OUTPUT as OUT

from dexgen.flows.cli.output import print_table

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
