from __future__ import annotations

import shlex
from pathlib import Path

import click

from dexgen.errors import CheckFailed, ToolError
from dexgen.flows.cli.guard import OUTPUT_FOLDER
from dexgen.flows.cli.options import PATH, executor_options
from dexgen.flows.cli.output import Report, print_table, reporting


def show(report: Report) -> None:
    from dexgen.flows.asic.platforms import Platform
    from dexgen.flows.report.units import columns_of

    points, best = report["points"], report["recommended"]
    columns = columns_of(points)
    rows = [
        [
            f"{row['point']:>3} {row['name']}",
            *(column.text(row) for column in columns),
            "recommended" if row["recommended"] else row["status"],
            "*" * row["pareto"],
        ]
        for row in points
    ]
    print_table("Points", ["design", *(column.heading for column in columns), "status", "Pareto"], rows)
    click.echo(f"Results {report['csv']}")
    click.echo(f"Report  {report['report']}")
    if best:
        command = ["dexgen", "run", "--config", report["config"], "--period", f"{best['period_ns']:g}"]
        platform = Platform.from_dict(report)
        command += [word for path in platform.given for word in ("--liberty", str(path))]
        command += ["--platform", str(platform.source)] if platform.source else []
        command += ["--dont-use", ",".join(platform.dont_use)] if platform.dont_use else []
        click.echo(f"Best    {best['name']}, by {report['objective']}: {shlex.join(command)}")


def failure(report: Report) -> str | None:
    points = report["points"]
    if failed := [row for row in points if row["status"] == "failed"]:
        first = min(failed, key=lambda row: row["exit_status"])
        kind = ToolError if first["exit_status"] == ToolError.exit_status else CheckFailed
        raise kind(f"{len(failed)} of {len(points)} points failed. {first['name']}: {first['cause']}")
    if report["recommended"]:
        return None
    smallest = min(points, key=lambda row: row["area_um2"])
    return f"no point meets timing and the limits. In the smallest, {smallest['name']}, {smallest['cause']}"


@click.command()
@click.argument("spec", type=PATH)
@click.option(
    "-o", "--output", type=OUTPUT_FOLDER, metavar="DIR", help="Gets the results.  [default: generated/sweep-SPEC]"
)
@executor_options("one for each core")
@reporting(show, failure)
def command(spec: Path, output: Path | None, jobs: int | None, scheduler: str | None) -> Report:
    """Compare many designs, and recommend one.

    SPEC is a TOML file of design options, each a value or a list. It may add period, model, inputs, plan,
    objective and [limits]. Run the same command again to resume.
    """
    from dexgen.flows.sweep.sweeping import run_sweep

    return run_sweep(spec, output or Path("generated", f"sweep-{spec.stem}"), jobs=jobs, scheduler=scheduler)
