from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.flows.cli.options import folder_argument, synthesis_options
from dexgen.flows.cli.output import Report, print_table, reporting

_WITHOUT_MACROS = {"cells": "cells, counted above", "constants": "no macro: figures from constants"}


def _made_of(row: Report) -> str:
    return ", ".join(f"{count} × {name}" for name, count in row["macros"].items()) or _WITHOUT_MACROS[row["source"]]


def show(report: Report) -> None:
    def share(row: Report) -> list[object]:
        return [row["cells"], f"{row['area_um2']:,.0f}", f"{row['area_um2'] / report['area_um2']:.1%}"]

    modules = [[name, row["instances"], *share(row)] for name, row in report["area_by_module"].items()]
    print_table("Area by module (own cells)", ["module", "instances", "cells", "µm²", "share"], modules)
    classes = [[name, *share(row)] for name, row in report["area_by_class"].items()]
    print_table("Area by cell class", ["class", "cells", "µm²", "share"], classes)
    if "memories" in report:
        rows = [
            [name, row["instances"], row["bits"], _made_of(row), f"{row['area_um2']:,.0f}"]
            for name, row in report["memories"].items()
        ]
        print_table("Memories", ["module", "instances", "bits", "each is built from", "µm²"], rows)
    path, outcome = report["critical_path"], "met" if report["timing_met"] else "MISSED"
    click.echo(f"Area    {report['area_um2'] / 1e6:.4f} mm², {report['cells']:,} cells of {report['library']}")
    if "memories" in report:
        memory_mm2, total_mm2 = report["memory_area_um2"] / 1e6, report["total_area_um2"] / 1e6
        click.echo(f"Memory  {memory_mm2:.4f} mm² for {report['memory_bits']:,} bits; {total_mm2:.4f} mm² in all")
    corner = f" at the {report['corner']} corner" * (len(report["critical_path_ns_by_corner"]) > 1)
    click.echo(f"Timing  {report['critical_path_ns']:.3f} ns{corner} against {report['period_ns']:g} ns: {outcome}")
    click.echo(f"        with {report['layout_allowance']:.0%} added to each delay for layout")
    click.echo(f"        from {path['startpoint']} to {path['endpoint']}")
    click.echo(f"Netlist {report['netlist']}")


def failure(report: Report) -> str | None:
    if report["timing_met"]:
        return None
    return f"timing missed: the critical path takes {report['critical_path_ns']} ns of {report['period_ns']:g} ns"


@click.command()
@folder_argument
@synthesis_options("the folder's last, or nangate45")
@reporting(show, failure)
def command(folder: Path, **options: Any) -> Report:
    """Synthesise a design with Yosys and time it with OpenSTA."""
    from dexgen.flows.asic.synthesis import synth

    return synth(folder, **options)
