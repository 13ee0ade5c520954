"""`run`: from a design to its verified Verilog, area and timing."""

from __future__ import annotations

from collections.abc import Iterable
from operator import call
from typing import Any

from dexgen.design import Design
from dexgen.flows.asic.memories import implementations, macros_of
from dexgen.flows.asic.platforms import Liberty, Platform
from dexgen.flows.asic.pnr import flow as layout
from dexgen.flows.asic.synthesis import check_settings, synthesise
from dexgen.flows.generation import folder_for, generate
from dexgen.flows.report.reporting import check_page, write_report
from dexgen.flows.verification import verify
from dexgen.generated import open_generated
from dexgen.options import read_seed
from dexgen.support.files import StrPath
from dexgen.support.folder import check_section
from dexgen.support.outputs import claims
from dexgen.support.tools import parallel_map


@claims("liberty")
def run(
    design: Design,
    folder: StrPath | None = None,
    period_ns: float | None = None,
    liberty: Liberty = None,
    seed: int = 0,
    pnr: bool = False,
    dont_use: str | Iterable[str] = (),
    platform: StrPath | None = None,
) -> dict[str, Any]:
    """`generate`, then `verify` and `synth` side by side, and then `write_report`.

    Args:
        design: The hardware's options.
        folder: As for `generate`.
        period_ns: As for `synth`.
        liberty: As for `synth`.
        seed: Of the stimulus in `verify`.
        pnr: Also lay the design out, if it has passed `verify`.
        dont_use: As for `synth`.
        platform: As for `synth`, but Nangate45 by default.

    Returns:
        Their reports, under `generate`, `verify`, `synth`, `report` and `pnr`. A failed check is there, not raised.

    Raises:
        BadInput: A setting cannot be used, or the folder may not be written.
        ToolError: A tool is missing or failed.
    """
    technology = Platform.of(liberty, dont_use, platform)
    check_settings(period_ns, technology)
    read_seed(seed)
    if pnr:
        layout.check_ready(technology)
    check_page(where := folder_for(design, folder))
    for section in ("verify", "synth"):
        check_section(where, section, [f"{section}/result.json"])
    generated = generate(design, where)
    if pnr:
        layout.check_ready(technology, macros_of(implementations(open_generated(where), technology)).values())
    verified, synthesised = parallel_map(
        call, [lambda: verify(where, seed), lambda: synthesise(open_generated(where), period_ns, technology)]
    )
    laid_out = {"pnr": layout.pnr(where)} if pnr and verified["passed"] else {}
    return {"generate": generated, "verify": verified, "synth": synthesised, **laid_out, "report": write_report(where)}
