from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.design import Design
from dexgen.flows.cli.network import sign_option
from dexgen.flows.cli.options import PATH, design_options
from dexgen.flows.cli.output import Report, print_table, reporting

_UNITS = {"latency_ms": "ms", "area_mm2": "mm²", "energy_mj": "mJ"}


def _figure(value: float, digits: int) -> str:
    """With that many decimals, or for a small one as many significant digits."""
    return f"{value:.{digits}{'f' if value >= 0.1 else 'g'}}"


def show(report: Report) -> None:
    systems = [("the paper's inputs", row) for row in report.get("paper", [])]
    if "design" in report:
        design = Design(**report["design"])
        systems.append((str(design if design.is_npu else design.core), report))
        terms = {**report["terms"], **report.get("memory", {})}
        for name, parts in terms.items():
            click.echo(
                f"{name:13}" + ", ".join(f"{part.replace('_', ' ')} {_figure(n, 3)}" for part, n in parts.items())
            )
    rows = [
        [
            name,
            row["outputs"],
            round(row["clocks"]),
            f"{row['divergence'] - 1:.1%}",
            *(_figure(row[n], 2) for n in _UNITS),
        ]
        for name, row in systems
    ]
    print_table("Modelled, for one sample", ["system", "outputs", "clocks", "divergence", *_UNITS.values()], rows)


def failure(report: Report) -> str | None:
    if report.get("timing_met", True):
        return None
    return f"the design misses timing at {report['constants']['clock_mhz']:g} MHz: lower clock_mhz in --constants"


@click.command()
@click.argument("model", type=PATH, required=False)
@click.option("--input", "inputs", type=PATH, metavar="X.npy", help="Samples of the model's input.")
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `calibrate`.  [default: exact]")
@sign_option
@click.option("--constants", type=PATH, metavar="FILE", help="TOML file of constants.  [default: the paper's]")
@click.option("--engine-area", "engine_area_mm2", type=float, metavar="MM2", help="One engine's.  [default: synth]")
@click.option("--engine-energy", "engine_energy_mj", type=float, metavar="MJ", help="For a sample.  [default: power]")
@design_options
@reporting(show, failure)
def command(model: Path | None, **options: Any) -> Report:
    """Model a whole system's latency, area and energy, with its memories.

    The design is an NPU, or runs in the AXI shell. Without MODEL, only the DEX paper's own rows are given.
    """
    from dexgen.flows.system.projection import project

    return project(model, **options)
