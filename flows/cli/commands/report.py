from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.flows.cli.guard import OutputFile
from dexgen.flows.cli.network import sign_option
from dexgen.flows.cli.options import PATH, folder_argument, memory_options
from dexgen.flows.cli.output import Report, reporting


def show(report: Report) -> None:
    for section, roles in report["changed"].items():
        click.echo(f"Left out: {section} is stale, since its {' and '.join(roles)} changed")
    if report["other_release"]:
        click.echo(f"Made by another release of dexgen: {', '.join(report['other_release'])}")
    click.echo(f"Report  {report['report']}")


@click.command()
@folder_argument
@click.option(
    "-o",
    "--output",
    type=OutputFile("report"),
    metavar="FILE.html",
    help="Gets the page.  [default: FOLDER/report.html]",
)
@click.option("--model", type=PATH, metavar="MODEL", help="Add this network's clocks and accuracy.")
@click.option("--input", "inputs", type=PATH, metavar="X.npy", help="Its input; a .npz may hold labels in y.")
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `calibrate`.  [default: exact exits]")
@sign_option
@memory_options
@reporting(show)
def command(folder: Path, output: Path | None, **options: Any) -> Report:
    """Write one HTML page of all that is known of a design or a sweep."""
    from dexgen.flows.report.reporting import write_report

    return write_report(folder, output, **options)
