from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.codes import MODES
from dexgen.constraints import DEFAULT_UTILISATION_PERCENT
from dexgen.flows.cli.options import PATH, folder_argument, platform_option
from dexgen.flows.cli.output import Report, print_table, reporting

_VIOLATIONS = {
    "drc_violations": "design rule",
    "antenna_violations": "antenna",
    "electrical_violations": "slew or load",
}


def _markers(report: Report, where: str) -> str:
    return ", ".join(f"{count:,} of {rule}" for rule, count in report.get("rule_deck", {}).get(where, {}).items())


def show(report: Report) -> None:
    def row(label: str, key: str, form: str, scale: float = 1) -> list[str]:
        before, after = scale * report["before_layout"][key], scale * report[key]
        change = f"{after - before:+.3f}" if key == "slack_ns" else f"{after / before - 1:+.1%}"
        return [label, format(before, form), format(after, form), change]

    rows = [
        row("cell area, µm²", "area_um2", ",.0f"),
        row("cells", "cells", ","),
        row("setup slack, ns", "slack_ns", ".3f"),
    ]
    if report["memory_area_um2"]:
        rows.insert(1, row("memory area, µm²", "memory_area_um2", ",.0f"))
    if "power_w" in report:
        rows += [row("power, mW", "power_w", ".3f", 1e3), row("energy, fJ/MAC", "fj_per_mac", ",.1f")]
    if "model" in report:
        parts = {"µJ a sample": "energy_j", "  of logic": "logic_j", "  of SRAM": "sram_j"}
        rows += [row(label, key, ",.3f", 1e6) for label, key in parts.items() if report[key]]
    print_table("Layout against synthesis", ["", "before", "after", "change"], rows)
    if len(report["corners"]) > 1:
        slacks = [[name, *(f"{slack:.3f}" for slack in own.values())] for name, own in report["corners"].items()]
        print_table("Slack by corner, ns", ["corner", "setup", "hold", "setup at flip-flops"], slacks)
    counts = [f"{report[key]} {what}" for key, what in _VIOLATIONS.items() if report[key] is not None]
    routed = "routed" if report["drc_violations"] is not None else f"NOT ROUTED (stopped after {report['until']})"
    outcome = "met" if report["timing_met"] else "MISSED"
    click.echo(f"Die        {report['die_area_um2'] / 1e6:.4f} mm², {report['wire_length_um']:,} µm of wire, {routed}")
    click.echo(
        f"Timing     setup slack {report['slack_ns']:.3f} ns and hold slack {report['hold_slack_ns']:.3f} ns"
        f" at {report['period_ns']:g} ns: {outcome}"
    )
    click.echo(f"Violations {', '.join(counts)}")
    click.echo(f"Parasitics {report['parasitics']}")
    if "model" in report:
        outputs = "right" if report["outputs_right"] else "WRONG"
        click.echo(f"Power      from {report['model']}, {report['clocks']:,} clocks a sample, with {outputs} outputs")
    elif "operands" in report:
        click.echo(f"Power      from {report['clocks']:,} clocks of {report['operands']} operands")
    if "rule_deck" in report:
        found, inside = (_markers(report, where) or "nothing" for where in ("violations", "inside_cells"))
        click.echo(f"Rule deck  {report['rule_deck']['deck']} found {found}; inside the platform's cells, {inside}")
    if "gds" in report:
        abstracts = ", ".join(report["abstract_macros"])
        click.echo(f"GDS        {report['gds']}" + f", with only the pins of {abstracts}" * bool(abstracts))
    click.echo(f"Layout     {report['def']}, by OpenROAD {report['tools']['openroad']}")


def failure(report: Report) -> str | None:
    causes = [f"{report[key]} {what} violations" for key, what in _VIOLATIONS.items() if report[key]]
    if found := _markers(report, "violations"):
        causes.append(f"the rule deck found {found}")
    if not report.get("outputs_right", True):
        causes.append(f"its netlist gives wrong outputs for {report['model']}")
    if not report["timing_met"]:
        causes.append(f"timing missed (setup slack {report['slack_ns']} ns, hold slack {report['hold_slack_ns']} ns)")
    return f"the layout is not clean: {'; '.join(causes)}" if causes else None


@click.command()
@folder_argument
@platform_option()
@click.option(
    "--utilisation",
    "utilisation_percent",
    default=DEFAULT_UTILISATION_PERCENT,
    show_default=True,
    metavar="PERCENT",
    help="The share of the core that the synthesised cells fill.",
)
@click.option("--rcx-rules", type=PATH, metavar="FILE", help="OpenRCX rules.  [default: the platform's, if any]")
@click.option(
    "--operands", type=PATH, metavar="V.npz", help="A bare engine's work, for power.  [default: a seeded layer]"
)
@click.option("--mode", default="relu", show_default=True, metavar="|".join(MODES), help="The operands' activation.")
@click.option("--model", type=PATH, metavar="MODEL", help="An INT8 network to run on an NPU's layout, for its energy.")
@click.option("--input", "inputs", type=PATH, metavar="X.npy", help="The network's input; it may hold a batch.")
@click.option(
    "--until",
    default="detailed_route",
    metavar="STEP",
    help="Stop after placement, clock_tree, timing_repair or global_route.",
)
@click.option("--rule-deck", is_flag=True, help="Also run the platform's KLayout rule deck on the GDS.")
@reporting(show, failure)
def command(folder: Path, **options: Any) -> Report:
    """Place and route a design with OpenROAD."""
    from dexgen.flows.asic.pnr.flow import pnr

    return pnr(folder, **options)
