from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dexgen.design import Design
from dexgen.flows.cli.guard import OutputFile
from dexgen.flows.cli.network import model_argument, show_host, show_tallies, sign_option
from dexgen.flows.cli.npu import show_layers
from dexgen.flows.cli.options import PATH, design_options, memory_options
from dexgen.flows.cli.output import Report, reporting


def show(report: Report) -> None:
    title = f"Totals over {report['samples']:,} samples"
    if "memory" in report:
        show_layers(title if report["on"] == "model" else f"{title}, from the counters; layers are modelled", report)
        click.echo(
            f"The slowest sample took {report['most_clocks']:,} clocks; none can take over {report['clocks_bound']:,}"
        )
    else:
        show_tallies(title, report)
        show_host(report)
    click.echo(f"Outputs are in {report['output']}")


@click.command()
@model_argument
@click.argument("inputs", type=PATH)
@click.option(
    "-o", "--output", type=OutputFile("inference"), required=True, metavar="OUT.npz", help="Gets an array per output."
)
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `calibrate`.  [default: exact]")
@sign_option
@click.option("--on", default="model", show_default=True, metavar="model|rtl|gates", help="What computes.")
@click.option(
    "--batch", default=1, show_default=True, metavar="B", help="Samples that share a loading of weights; not NPUs."
)
@memory_options
@design_options
@reporting(show)
def command(model: Path, inputs: Path, output: Path, on: str, design: Design, **options: Any) -> Report:
    """Run an INT8 ONNX or TFLite model on a design, and count its clocks.

    INPUTS is a .npy, whose first axis may hold a batch, or a .npz with an array per input name.
    """
    from dexgen.flows.network.tensor_files import npz_sink, read_inputs
    from dexgen.flows.networks import infer

    with npz_sink(output) as sink:
        run = infer(model, read_inputs(inputs), design, backend=on, sink=sink, **options)
    return {**run.as_dict(), **({"on": on} if design.is_npu else {}), "output": str(output)}
