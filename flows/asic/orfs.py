"""A design folder for the `nangate45` platform of OpenROAD-flow-scripts."""

from __future__ import annotations

from collections.abc import Iterable

from dexgen.blocks.storage import CLOCK_GATE
from dexgen.constraints import DEFAULT_PERIOD_NS, DEFAULT_UTILISATION_PERCENT, render


def design_folder(top: str, verilog: Iterable[str]) -> dict[str, str]:
    """The files by relative path. They use the folder's own Verilog, but for the library's clock gate."""
    paths = [f"../{path}" if path != f"rtl/{CLOCK_GATE}.v" else "clock_gate.v" for path in verilog]
    config = render(
        "orfs.mk",
        top=top,
        files=" \\\n".join(f"    $(HERE)/{path}" for path in paths),
        period_ps=round(1000 * DEFAULT_PERIOD_NS),
        utilisation=DEFAULT_UTILISATION_PERCENT,
    )
    return {"orfs/config.mk": config, "orfs/clock_gate.v": render("orfs_clock_gate.v", name=CLOCK_GATE)}
