from __future__ import annotations

from pathlib import Path

import click

from dexgen.flows.cli.options import folder_argument, seed_option
from dexgen.flows.cli.output import Report, print_table, reporting


def show(report: Report) -> None:
    if "runs" in report:
        runs = [[name, *run.values()] for name, run in report["runs"].items()]
        print_table("Checked against the reference", ["simulator", "transactions", "clocks", "resets"], runs)
        for title, counts in (("Suites", report["suites"]), ("Exits", report["exits"])):
            click.echo(f"{title:7} " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    verdict = "passed" if report["passed"] else "FAILED"
    click.echo(f"Verify  {verdict}: {report['transactions']:,} transactions agree (seed {report['seed']})")


def failure(report: Report) -> str | None:
    if report["passed"]:
        return None
    kept = {"operands": report.get("mismatch_npz"), "waveform": report.get("mismatch_vcd")}
    return "\n".join([report["failure"], *(f"  {what}: {path}" for what, path in kept.items() if path)])


@click.command()
@folder_argument
@seed_option
@reporting(show, failure)
def command(folder: Path, seed: int) -> Report:
    """Check a design's Verilog against the reference."""
    from dexgen.flows.verification import verify

    return verify(folder, seed)
