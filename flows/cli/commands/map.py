from __future__ import annotations

from pathlib import Path

import click

from dexgen.design import Design
from dexgen.flows.cli.network import model_argument, read_shapes, shape_option, show_host
from dexgen.flows.cli.npu import show_layers
from dexgen.flows.cli.options import design_options, memory_options
from dexgen.flows.cli.output import Report, print_table, reporting
from dexgen.npu.shape import Memory


def show(report: Report) -> None:
    if "memory" in report:
        show_layers("One sample with no empty plane", report, ("computes", "loads", "stores", "sram_bytes"))
        return
    details = list(dict.fromkeys(name for layer in report["layers"] for name in layer["details"]))
    totals = ("macs", "transactions", "full_cycles", "clocks")
    rows = [
        [
            *(layer["name"], layer["mode"], "x".join(map(str, layer["output_shape"])), layer["fan_in"]),
            *(round(layer["details"].get(name, 0), 3) for name in details),
            *(layer[name] for name in totals),
            f"{100 * layer['utilisation']:.1f}",
        ]
        for layer in report["layers"]
    ]
    rows.append(
        ["total", *[""] * (3 + len(details)), *(report[name] for name in totals), f"{100 * report['utilisation']:.1f}"]
    )
    headers = [name.replace("_", " ") for name in ("layer", "mode", "output", "fan-in", *details, *totals, "lanes %")]
    print_table("One sample with no early exit; clocks include launch and weight loading", headers, rows)
    show_host(report)
    click.echo(f"Live tensors take at most {report['peak_bytes']:,} bytes")


@click.command()
@model_argument
@shape_option
@memory_options
@design_options
@reporting(show)
def command(model: Path, shape: tuple[str, ...], design: Design, memory: Memory | None) -> Report:
    """Cost of each layer of a model on a design, from shapes alone.

    MODEL is a float or quantized .onnx file, or an INT8 .tflite file. An NPU needs a quantized one.
    """
    from dexgen.flows.networks import map_network

    return map_network(model, design, read_shapes(shape), memory).as_dict()
