from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.flows.cli.options import PATH, folder_argument, memory_options
from dexgen.flows.cli.output import Report, print_table, reporting
from dexgen.flows.fpga.devices import DEFAULT_DEVICE, DEVICES, RESOURCE_NAMES


def show(report: Report) -> None:
    def row(name: str, counts: Report) -> list[object]:
        return [name, *(counts[key] for key in RESOURCE_NAMES)]

    rows = [row(f"{name} x {counts['instances']}", counts) for name, counts in report["by_module"].items()]
    if added := report["luts"] - report["mapped_luts"]:
        rows.append(row("added in packing", dict.fromkeys(RESOURCE_NAMES, 0) | {"luts": added}))
    rows.append(row("design", report))
    if report["harness"]:
        rows.append(row("harness, besides", report["harness"]))
    print_table(report["device"], ["", *RESOURCE_NAMES.values()], [*rows, row("available", report["available"])])
    if path := report.get("critical_path"):
        delays = f"{path['logic_ns']} ns of logic and {path['routing_ns']} ns of routing"
        click.echo(f"Clock     {report['fmax_mhz']} MHz, routed: {delays}")
        click.echo(f"          from {path['startpoint']} to {path['endpoint']}")
        click.echo(f"Bitstream {report['bitstream']}")
    if report.get("vivado"):
        click.echo(
            f"Vivado    {report['vivado']} has not been run: these counts are Yosys's, and there is no clock rate"
        )
    if (replay := report.get("replay")) and "skipped" in replay:
        click.echo(f"Replay    NOT RUN: {replay['skipped']}")
    elif replay:
        outcome = "passed" if replay["passed"] else "FAILED"
        click.echo(f"Replay    {outcome}: {replay['transactions']:,} transactions agree on the mapped netlist")
        if samples := replay.get("network_samples"):
            click.echo(f"          and so do the network's outputs and counters, on {samples:,} of its inputs")
        if replay["memories_as_rtl"]:
            click.echo("          with its block RAMs as RTL, since Yosys has no model of them")
    if network := report.get("network"):
        rate = f", or {rate:,.1f} a second at that clock" if (rate := network["inferences_per_s"]) else ""
        click.echo(f"Network   {network['clocks']:,.0f} clocks an inference{rate}")


@click.command()
@folder_argument
@click.option(
    "--device", default=DEFAULT_DEVICE, show_default=True, metavar="D", help=", ".join(d.name for d in DEVICES) + "."
)
@click.option("--mhz", type=float, metavar="F", help="Fail below this clock rate.  [default: report the rate]")
@click.option("--dsp/--no-dsp", "dsps", default=True, help="Put multipliers in DSP blocks.  [default: do]")
@click.option("--verify/--no-verify", default=True, help="Replay the benches on the mapped netlist.  [default: do]")
@click.option("--seed", default=0, show_default=True, type=int, help="Seed of the placement and the stimulus.")
@click.option("--model", type=PATH, metavar="MODEL", help="An INT8 network, to replay on an NPU's mapped netlist.")
@click.option("--input", "inputs", type=PATH, metavar="X.npy", help="The network's input; it may hold a batch.")
@memory_options
@reporting(show, lambda report: report.get("failure"))
def command(folder: Path, device: str, **options: Any) -> Report:
    """Build a design for an FPGA: resources, clock rate, bitstream."""
    from dexgen.flows.fpga.implementation import build_fpga

    return build_fpga(folder, device, **options)
