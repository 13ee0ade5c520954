"""The table of an NPU's layers."""

from __future__ import annotations

from collections.abc import Sequence

import click

from dexgen.flows.cli.network import show_host_nodes
from dexgen.flows.cli.output import Report, print_table

_COLUMNS = {
    "macs": "MACs",
    "clocks": "clocks",
    "array_clocks": "multiplying",
    "stall_transfers": "waits for memory",
    "stall_weights": "weights",
    "stall_inputs": "inputs",
    "stall_outputs": "outputs",
    "external_bytes": "external bytes",
}


def show_layers(title: str, report: Report, more: Sequence[str] = ()) -> None:
    """Clocks by layer, with the causes of stalls, the columns `more`, and what is left to the host."""
    columns = _COLUMNS | {name: name.replace("_", " ").replace("sram", "SRAM") for name in more}
    rows = [
        [row["name"], row["kind"], *(row[name] for name in columns), f"{100 * row['utilisation']:.1f}"]
        for row in (*report["layers"], {**report, "name": "total", "kind": ""})
    ]
    print_table(title, ["layer", "kind", *columns.values(), "utilisation %"], rows)
    memory = report["memory"]
    click.echo(f"Memory gives {memory['bytes_per_clock']:g} bytes a clock, after {memory['latency']:,} clocks")
    if report["host"]:
        click.echo(f"The host runs some nodes, with {report['host_macs']:,} MACs, through onnxruntime or by definition")
    show_host_nodes(report)
