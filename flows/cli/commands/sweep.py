from __future__ import annotations

import shlex
from pathlib import Path

import click

from dexgen.errors import CheckFailed, ToolError
from dexgen.flows.cli.guard import OUTPUT_FOLDER
from dexgen.flows.cli.options import PATH, executor_options
from dexgen.flows.cli.output import Report, print_table, reporting


def _show_points(report: Report) -> None:
    from dexgen.flows.report.npu import shortlist
    from dexgen.flows.report.units import columns_of, screened_columns

    points, screened = report["points"], "models" in report
    shown = shortlist(report) if screened else points
    columns = screened_columns(shown) if screened else columns_of(shown)
    rows = [
        [
            f"{row['point']:>3} {row['name']}",
            *(column.text(row) for column in columns),
            "recommended" if row["recommended"] else row["status"],
            row["figures"] if screened else "*" * row["pareto"],
        ]
        for row in shown
    ]
    title = f"The best of {len(points):,} NPUs" if screened else "Points"
    headings = [column.heading for column in columns]
    print_table(title, ["design", *headings, "status", "figures" if screened else "Pareto"], rows)


def _show_models(report: Report) -> None:
    from dexgen.flows.report.npu import ERROR_NAMES, model_rows, worst_errors
    from dexgen.flows.report.units import digits, quantity

    if best := report["recommended"]:
        rows = [
            [own["name"], digits(1 / own["latency_s"]), quantity(own["latency_s"], "s"), quantity(own["energy_j"], "J")]
            for own in model_rows(report, best)
        ]
        print_table(
            f"On point {best['point']}, {best['figures']}", ["model", "inferences/s", "latency", "energy"], rows
        )
    if errors := worst_errors(report["screen_errors"]):
        worst = ", ".join(f"{error:+.1f} % in {ERROR_NAMES[name]}" for name, error in errors.items())
        click.echo(f"Screen  was off by at most {worst}")
    if unfed := [model["name"] for model in report["models"] if not model["inputs"]]:
        click.echo(
            f"Inputs  were random for {', '.join(unfed)}: clocks and energy depend on the data, so give real ones"
        )


def show(report: Report) -> None:
    from dexgen.flows.asic.platforms import Platform

    best = report["recommended"]
    _show_points(report)
    if "models" in report:
        _show_models(report)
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
    if "models" in report:
        nearest = points[report["shortlist"][0] - 1]
        return f"no NPU meets timing and the limits. In the nearest, {nearest['name']}, {nearest['cause']}"
    smallest = min(points, key=lambda row: row.get("total_area_um2", row["area_um2"]))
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
    objective and [limits]. With `models`, dexgen searches for the NPU that runs them best, and chooses the sizes
    that the spec leaves open. Run the same command again to resume.
    """
    from dexgen.flows.sweep.sweeping import run_sweep

    return run_sweep(spec, output or Path("generated", f"sweep-{spec.stem}"), jobs=jobs, scheduler=scheduler)
