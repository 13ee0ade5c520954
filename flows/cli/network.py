"""Options and tables that the commands on models share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import click

from dexgen.errors import BadInput
from dexgen.flows.cli.options import PATH
from dexgen.flows.cli.output import Report, print_table

model_argument = click.argument("model", type=PATH)
sign_option = click.option(
    "--sign", multiple=True, metavar="OUTPUT", help="Decide this output by sign: it becomes 0/1 labels."
)
shape_option = click.option(
    "--shape", multiple=True, metavar="[INPUT=]1x3x224x224", help="An input's shape, if the model leaves it open."
)


def read_shapes(texts: Iterable[str]) -> dict[str, tuple[int, ...]]:
    """`--shape` options by input name. A shape that names no input is under the empty name."""
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        parts = re.split(r"\s*[xX\u00d7, ]\s*", sizes.strip(" ()[],"))
        if not all(part.isdecimal() and len(part) < 19 for part in parts) or name.strip() in shapes:
            raise BadInput(f"--shape takes sizes such as 1x3x224x224, once for each input, not {text!r}")
        shapes[name.strip()] = tuple(map(int, parts))
    return shapes


def show_tallies(title: str, report: Report) -> None:
    """The layers of an inference: cycles, and the share of the full cycles that each policy saved."""
    counts = ("transactions", "full_cycles", "cycles", "clocks")
    policies = [policy for policy, saved in report["saved"].items() if saved]
    rows = [
        [
            row["name"],
            *(row[name] for name in counts),
            f"{row['saved_percent']:.2f}",
            *(f"{100 * row['saved'][policy] / max(row['full_cycles'], 1):.2f}" for policy in policies),
        ]
        for row in (*report["layers"], {**report, "name": "total"})
    ]
    headers = ["layer", *(name.replace("_", " ") for name in counts), "saved %", *(f"by {p}" for p in policies)]
    print_table(f"{title}; clocks include launch and weight loading", headers, rows)


def show_host(report: Report) -> None:
    """What the totals leave out."""
    if "utilisation" in report:
        macs, share = report["host_macs"], report["host_macs"] / max(report["macs"] + report["host_macs"], 1)
        click.echo(f"Utilisation {report['utilisation']:.1%}; {macs:,} MACs left to the host, {share:.1%} of all")
    if counts := report.get("operators"):
        click.echo("Integer operators, not counted: " + ", ".join(f"{n} {kind}" for kind, n in counts.items()))
    show_host_nodes(report)


def show_host_nodes(report: Report) -> None:
    if counts := Counter(node["operator"] for node in report["host"]):
        click.echo("On the host, not counted: " + ", ".join(f"{n} {name}" for name, n in counts.most_common()))
    alike: dict[tuple[str, str], list[str]] = {}
    for node in (node for node in report["host"] if node["reason"]):
        alike.setdefault((node["operator"], node["reason"]), []).append(node["name"])
    for (operator, reason), (first, *more) in alike.items():
        likewise = f"; likewise {len(more)} more" if more else ""
        click.echo(f"  {operator} {first} is on the host because {reason}{likewise}")
