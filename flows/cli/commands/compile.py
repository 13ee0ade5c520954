from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.flows.cli.guard import OUTPUT_FOLDER
from dexgen.flows.cli.network import model_argument, read_shapes, shape_option, show_host_nodes, sign_option
from dexgen.flows.cli.options import PATH, memory_options, npu_options
from dexgen.flows.cli.output import Report, print_table, reporting


def show(report: Report) -> None:
    counts = ("macs", "clocks", "bytes_read", "bytes_written")
    rows = [
        [row["name"], row["kind"], *(row[name] for name in counts), f"{100 * row['utilisation']:.1f}"]
        for row in (*report["layers"], {**report, "name": "total", "kind": ""})
    ]
    memory = f"{report['memory']['bytes_per_clock']:g} bytes a clock and a latency of {report['memory']['latency']}"
    headers = ["layer", "kind", *(name.replace("_", " ") for name in counts), "utilisation %"]
    print_table(f"The slowest that one sample can be, with memory of {memory}", headers, rows)
    if report["host"]:
        click.echo(f"Host nodes split the network. It has {report['programs']} programs")
    show_host_nodes(report)
    click.echo(f"It uses {report['sram_bytes']:,} bytes of SRAM, and needs an arena of {report['arena_bytes']:,} bytes")
    own = ", ".join(name for name in report["files"] if "/" not in name)
    click.echo(f"{own} and runtime/ are in {report['folder']}; the network is {report['network_bytes']:,} bytes")


@click.command()
@model_argument
@click.option("-o", "--output", "folder", type=OUTPUT_FOLDER, required=True, metavar="DIR", help="Gets the files.")
@shape_option
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `calibrate`.  [default: exact]")
@sign_option
@click.option("--name", default="network", show_default=True, help="Of the files, and of the header's macros.")
@click.option("--list", "listing", is_flag=True, help="List the commands in NAME.txt.")
@memory_options
@npu_options
@reporting(show)
def command(model: Path, shape: tuple[str, ...], **options: Any) -> Report:
    """Compile a model for an NPU: network.bin, network.h and the C runtime.

    MODEL is an INT8 .onnx or .tflite file. `--shell npu` is implied.
    """
    from dexgen.flows.npu.compiling import compile_network

    return compile_network(model, shapes=read_shapes(shape), **options)
