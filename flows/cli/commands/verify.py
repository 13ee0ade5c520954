from __future__ import annotations

from pathlib import Path

import click

from dexgen.flows.cli.options import folder_argument, platform_option, seed_option
from dexgen.flows.cli.output import Report, print_table, reporting
from dexgen.verify.formal import PROOF_SECONDS

_NETLISTS = ("gates", "routed")


def _show_simulation(title: str, report: Report) -> None:
    if "runs" in report:
        runs = [[name, *run.values()] for name, run in report["runs"].items()]
        print_table(title, ["simulator", "transactions", "clocks", "resets"], runs)
        for key in (key for key in ("suites", "exits") if key in report):
            click.echo(f"{key.title():7} " + ", ".join(f"{name} {count:,}" for name, count in report[key].items()))


def _show_proofs(report: Report) -> None:
    merged = sum("merged_into" in row for row in report["modules"].values())
    titles = {
        "modules": ("Netlist against RTL", f"module (with {merged} merged into these)"),
        "layout": ("Layout against netlist", "file"),
        "properties": ("Promises of the RTL", "property"),
    }
    for key, (title, header) in titles.items():
        if rows := [[name, row["status"]] for name, row in report[key].items() if "merged_into" not in row]:
            print_table(title, [header, "verdict"], rows)
    click.echo("Proofs  " + (", ".join(f"{count} {status}" for status, count in report["counts"].items()) or "none"))


def show(report: Report) -> None:
    _show_simulation("Checked against the reference", report)
    if "memories" in report:
        modules = report["memories"]["modules"].items()
        rows = [
            [name, row["macro_models"], row["reads"], "agree" if row["passed"] else "DIFFER"] for name, row in modules
        ]
        print_table("Memories against their macros", ["module", "models", "reads", "verdict"], rows)
    for netlist in (report[key] for key in _NETLISTS if key in report):
        _show_simulation(f"{netlist['netlist']} against the reference", netlist)
    if "formal" in report:
        _show_proofs(report["formal"])
    outcome = "passed" if report["passed"] else "FAILED"
    programs = f" in {report['programs']:,} programs" if "programs" in report else ""
    click.echo(f"Verify  {outcome}: {report['transactions']:,} transactions{programs} agree (seed {report['seed']})")


def failure(report: Report) -> str | None:
    lines = []
    for part in (report, *(report[key] for key in ("memories", *_NETLISTS, "formal") if key in report)):
        if "failure" in part:
            kept = {"operands": part.get("mismatch_npz"), "waveform": part.get("mismatch_vcd")}
            lines.append(f"{part['netlist']}: {part['failure']}" if "netlist" in part else part["failure"])
            lines += [f"  {what}: {path}" for what, path in kept.items() if path]
    return "\n".join(lines) or None


@click.command()
@folder_argument
@seed_option
@click.option(
    "--gates", is_flag=True, help="Also run the benches on the netlist, and on the routed one if it is there."
)
@click.option("--formal", is_flag=True, help="Also prove the netlists equal to the RTL, and the RTL's own promises.")
@click.option("--proof-seconds", default=PROOF_SECONDS, show_default=True, metavar="N", help="Time for each proof.")
@platform_option()
@reporting(show, failure)
def command(folder: Path, seed: int, gates: bool, formal: bool, proof_seconds: int, platform: Path | None) -> Report:
    """Check a design's Verilog against the reference."""
    from dexgen.flows.signoff import verify

    return verify(folder, seed, gates, formal, proof_seconds, platform)
