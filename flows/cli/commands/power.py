from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import click

from dexgen.flows.cli.guard import OutputFile
from dexgen.flows.cli.network import sign_option
from dexgen.flows.cli.options import PATH, folder_argument, job_options, memory_options, platform_option, seed_option
from dexgen.flows.cli.output import Report, print_table, reporting

_PARTS = ("switching", "internal", "clock", "leakage", "energy")
_NPU_PARTS = ("logic", "sram", "external", "energy")
_HEADERS = [*_PARTS[:-1], "total", "share"]
_SOURCES = {
    "logic_j": {"gates": "every clock of the gates", "sampled gates": "samples of the gates' switching"},
    "sram_j": {
        "constants": "counted accesses, at stated constants",
        "macros": "counted accesses, at the macros' Liberty",
        "cells": "its banks are cells, and count as logic",
    },
    "external_j": {"constants": "counted bytes, at a stated constant"},
}


class Figures(Protocol):
    """A row's energies as text, and its share of the total."""

    def __call__(self, row: Report, parts: Sequence[str] = ...) -> list[str]: ...


def _per_mac(row: Report) -> str:
    return f"{1e15 * row['energy_j'] / row['macs']:,.1f}" if row["macs"] else ""


def _show_npu(report: Report, figures: Figures, unit: str) -> None:
    rows = [
        [row["name"].replace("_", " ").replace("sram", "SRAM"), *figures(row)]
        for row in sorted(report["blocks"], key=lambda row: -row["energy_j"])
    ]
    rows.append(["all", *figures({**report, "energy_j": report["logic_j"]})])
    print_table(f"Logic by block, {unit}", ["block", *_HEADERS], rows)
    rows = [[row["name"], *figures(row, _NPU_PARTS), row["clocks"], _per_mac(row)] for row in report["layers"]]
    headers = ["layer", "logic", "SRAM", "external", "total", "share", "clocks", "fJ/MAC"]
    print_table(f"Energy by layer, {unit}", headers, rows)
    rows = [
        [name, *figures({"energy_j": report[key]}, ["energy"]), _SOURCES[key][report["sources"][key]]]
        for name, key in zip(("logic", "SRAM", "external memory"), _SOURCES, strict=True)
    ]
    print_table(f"Energy by part, {unit}", ["part", "total", "share", "from"], rows)


def _show_engine(report: Report, figures: Figures, unit: str) -> None:
    modules = sorted(report["modules"], key=lambda row: -row["energy_j"])
    rows = [[row["name"].removeprefix(f"{report['top']}/"), *figures(row)] for row in modules]
    print_table(f"Energy by module, {unit}", ["module", *_HEADERS], [*rows, ["all", *figures(report)]])
    if report["layers"]:
        rows = [
            [
                row["name"],
                *figures(row),
                f"{row['error_j'] / row['energy_j']:.1%}",
                row["clocks"],
                _per_mac(row),
            ]
            for row in report["layers"]
        ]
        print_table(f"Energy by layer, {unit}", ["layer", *_HEADERS, "error", "clocks", "fJ/MAC"], rows)


def show(report: Report) -> None:
    total, is_npu = report["energy_j"], "blocks" in report
    units = (("mJ", 1e-3), ("µJ", 1e-6), ("nJ", 1e-9))
    unit, size = next(((unit, size) for unit, size in units if total >= 10 * size), ("pJ", 1e-12))

    def figures(row: Report, parts: Sequence[str] = _PARTS) -> list[str]:
        return [*(f"{row[f'{part}_j'] / size:,.2f}" for part in parts), f"{row['energy_j'] / total:.1%}"]

    (_show_npu if is_npu else _show_engine)(report, figures, unit)
    error = f" ± {report['error_j'] / size:,.2f}" if report["samples"] else ""
    how = f"standard error of {report['samples']:,} samples" if report["samples"] else "every clock simulated"
    click.echo(
        f"{total / size:,.2f}{error} {unit} ({how}) in {report['clocks']:,} clocks of {report['period_ns']:g} ns"
    )
    rates = f"{_per_mac(report)} fJ/MAC, {report['tops_per_w']:.3g} TOPS/W, " if report["macs"] else ""
    click.echo(f"{rates}{report['power_w'] * 1e3:.4g} mW")
    rest = "the host" if is_npu else "memories"
    click.echo(f"Left out: {'' if report['wire_load'] else 'wires, '}glitches, the clock tree and {rest}")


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
@memory_options
@reporting(show)
def command(folder: Path, operands: Path | None, **options: Any) -> Report:
    """Measure energy from the switching of the synthesised gates.

    Give OPERANDS, a .npz as for `simulate`, or --model and --input. An NPU takes a model, and its
    energy includes its SRAM and its external memory.
    """
    from dexgen.flows.asic.power.measurement import power

    return power(folder, operands, **options).as_dict()
