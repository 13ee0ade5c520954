from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.flows.cli.guard import OutputFile
from dexgen.flows.cli.network import sign_option
from dexgen.flows.cli.options import PATH, folder_argument, job_options, platform_option, seed_option
from dexgen.flows.cli.output import Report, print_table, reporting

_PARTS = ("switching", "internal", "clock", "leakage", "energy")


def show(report: Report) -> None:
    total = report["energy_j"]
    units = (("mJ", 1e-3), ("µJ", 1e-6), ("nJ", 1e-9))
    unit, size = next(((unit, size) for unit, size in units if total >= 10 * size), ("pJ", 1e-12))

    def figures(row: Report) -> list[str]:
        return [*(f"{row[f'{part}_j'] / size:,.2f}" for part in _PARTS), f"{row['energy_j'] / total:.1%}"]

    headers = [*_PARTS[:-1], "total", "share"]
    modules = sorted(report["modules"], key=lambda row: -row["energy_j"])
    rows = [[row["name"].removeprefix(f"{report['top']}/"), *figures(row)] for row in modules]
    print_table(f"Energy by module, {unit}", ["module", *headers], [*rows, ["all", *figures(report)]])
    if report["layers"]:
        rows = [
            [
                row["name"],
                *figures(row),
                f"{row['error_j'] / row['energy_j']:.1%}",
                row["clocks"],
                f"{1e15 * row['energy_j'] / row['macs']:,.1f}",
            ]
            for row in report["layers"]
        ]
        print_table(f"Energy by layer, {unit}", ["layer", *headers, "error", "clocks", "fJ/MAC"], rows)
    error = f" ± {report['error_j'] / size:,.2f}" if report["samples"] else ""
    how = f"standard error of {report['samples']:,} samples" if report["samples"] else "every clock simulated"
    click.echo(
        f"{total / size:,.2f}{error} {unit} ({how}) in {report['clocks']:,} clocks of {report['period_ns']:g} ns"
    )
    click.echo(
        f"{report['fj_per_mac']:,.1f} fJ/MAC, {report['tops_per_w']:.3g} TOPS/W, {report['power_w'] * 1e3:.4g} mW"
    )
    click.echo(f"Left out: {'' if report['wire_load'] else 'wires, '}glitches, the clock tree and memories")


@click.command()
@folder_argument
@click.argument("operands", type=PATH, required=False)
@job_options
@click.option("--model", type=PATH, metavar="MODEL", help="An INT8 network, in place of OPERANDS.")
@click.option("--input", "inputs", type=PATH, metavar="X.npy", help="The network's input; it may hold a batch.")
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `calibrate`.  [default: exact exits]")
@sign_option
@click.option("--batch", default=1, show_default=True, metavar="B", help="Inputs per loading of the weights.")
@click.option("--samples", default=512, show_default=True, metavar="N", help="Samples to share among long layers.")
@click.option("--whole", is_flag=True, help="Simulate every clock, however long that takes.")
@seed_option
@click.option("--wire-load", is_flag=True, help="Add the library's default wire-load model.")
@click.option("--saif", type=OutputFile("activity"), metavar="FILE", help="Also write the switching activity.")
@platform_option()
@reporting(show)
def command(folder: Path, operands: Path | None, **options: Any) -> Report:
    """Measure energy from the switching of the synthesised gates.

    Give OPERANDS, a .npz as for `simulate`, or --model and --input.
    """
    from dexgen.flows.asic.power.measurement import power

    return power(folder, operands, **options).as_dict()
