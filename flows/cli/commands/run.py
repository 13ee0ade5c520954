from __future__ import annotations

from pathlib import Path

import click

from dexgen.design import Design
from dexgen.flows.cli.commands import generate, synth, verify
from dexgen.flows.cli.commands import pnr as layout
from dexgen.flows.cli.commands import report as page
from dexgen.flows.cli.options import design_options, seed_option, synthesis_options
from dexgen.flows.cli.output import Report, reporting


def show(report: Report) -> None:
    generate.show(report["generate"])
    verify.show(report["verify"])
    synth.show(report["synth"])
    if "pnr" in report:
        layout.show(report["pnr"])
    page.show(report["report"])


def failure(report: Report) -> str | None:
    """Once there is a layout, its timing is the one that counts."""
    timing = layout.failure(report["pnr"]) if "pnr" in report else synth.failure(report["synth"])
    return verify.failure(report["verify"]) or timing


@click.command()
@generate.output_option
@design_options
@synthesis_options("nangate45")
@seed_option
@click.option("--pnr", is_flag=True, help="Also place and route it with OpenROAD.")
@reporting(show, failure)
def command(
    design: Design,
    output: Path | None,
    period_ns: float | None,
    platform: Path | None,
    liberty: tuple[Path, ...],
    dont_use: tuple[str, ...],
    seed: int,
    pnr: bool,
) -> Report:
    """Generate, verify and synthesise a design, and write its report."""
    from dexgen.flows.running import run

    return run(design, output, period_ns, liberty, seed, pnr, dont_use, platform)
