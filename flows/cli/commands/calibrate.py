from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from dexgen.design import Design
from dexgen.flows.cli.guard import OutputFile
from dexgen.flows.cli.network import model_argument, sign_option
from dexgen.flows.cli.options import PATH, design_options, executor_options, memory_options
from dexgen.flows.cli.output import Report, print_table, reporting


def _show_results(title: str, results: Report, report: Report) -> None:
    exact = results["plans"]["exact"]
    figures = [name for name in ("divergence", "estimate") if name in exact]
    rows = [
        [
            name.replace("_", " "),
            *(f"{plan[field]:.2f}" for field in ("score", "loss")),
            "" if plan is exact and report["baseline"] == "exact" else "{:.2f} to {:.2f}".format(*plan["interval"]),
            *(f"{plan[field]:.2f}" for field in (*figures, "saved_percent")),
            f"{100 * plan['effort'] / max(exact['effort'], 1):.1f}",
        ]
        for name, plan in results["plans"].items()
    ]
    if report["baseline"] == "float":
        rows.insert(0, ["float", f"{results['baseline']['score']:.2f}", *[""] * (len(rows[0]) - 2)])
    headers = ["plan", f"mean {report['metric']}", "most points lost in a score"]
    headers += [f"95 % interval, over {results['interval_over']}", *figures, "cycles saved, %", "effort, %"]
    print_table(title, headers, rows)


def show(report: Report) -> None:
    words = {"None": "off", "True": "yes", "False": "no"}
    rows = [[name, *(words.get(str(v), v) for v in setting.values())] for name, setting in report["layers"].items()]
    print_table("Thresholds", ["layer", "skip", "prune", "aligned"], rows)
    for key, title in (("calibration", "Calibration data"), ("held_out", "Held-out data, which calibration never saw")):
        if results := report.get(key):
            _show_results(f"{title}: {results['samples']:,} samples", results, report)
    if not report.get("held_out"):
        click.echo("No data was held out, so nothing shows how the plan does on new inputs.")
    if report["cautious"]:
        click.echo(
            f"The plan is a cautious one: {report['calibration']['samples']:,} samples cannot resolve a budget of"
            f" {report['budget']:g}. That takes at least {report['samples_needed']:,}, besides any that are held out."
        )
    click.echo(f"The plan is in {report['output']}")


@click.command()
@model_argument
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=OutputFile("plan"), required=True, metavar="P.json", help="Gets the plan.")
@click.option(
    "--budget", default=2.0, show_default=True, metavar="POINTS", help="The estimated loss allowed in any score."
)
@click.option("--metric", metavar="dice|top1|agreement|cosine", help="[default: what suits the output and labels]")
@click.option("--judge", "judged_output", metavar="OUTPUT", help="The output to score.  [default: the first]")
@sign_option
@click.option("--float", "float_model", type=PATH, metavar="FLOAT.onnx", help="Count the loss from this model.")
@click.option("--test", type=PATH, metavar="DATA", help="Data for the final report only.")
@click.option("--holdout", default=0.25, show_default=True, metavar="SHARE", help="Of DATA, if there is no --test.")
@click.option("--samples", type=int, metavar="N", help="Samples to explore on.  [default: by the model's size]")
@click.option("--uniform", is_flag=True, help="One skip and one prune for all layers, as in the paper.")
@click.option("--align/--no-align", default=True, help="Per layer, shift operands up into their spare bits.")
@click.option("--objective", metavar="clocks|energy", help="What to minimise on an NPU.  [default: clocks]")
@memory_options
@click.option("--plot", type=OutputFile("picture"), metavar="FILE.png", help="Gets a picture of the trade-off.")
@executor_options("1")
@design_options
@reporting(show)
def command(
    model: Path,
    data: Path,
    output: Path,
    plot: Path | None,
    jobs: int | None,
    scheduler: str | None,
    design: Design,
    **options: Any,
) -> Report:
    """Choose skip and prune thresholds under an accuracy budget.

    DATA is a .npy batch of inputs, or a .npz with inputs in x, labels in y and, optionally, case names in case.
    """
    from dexgen.flows.calibration.calibrating import calibrate
    from dexgen.flows.network.plan import save_plan
    from dexgen.support.executors import open_executor

    if plot:
        from dexgen.flows.calibration import pictures

        pictures.check_picture(plot)
    with nullcontext() if jobs in (None, 1) and scheduler is None else open_executor(jobs, scheduler) as executor:
        plan = calibrate(model, data, design, executor=executor, **options)
    save_plan(plan, output)
    if plot:
        pictures.save_figure(pictures.trade_off(plan), plot)
    layers = {name: {"skip": s.skip, "prune": s.prune, "aligned": s.aligned} for name, s in plan.layers.items()}
    return {**plan.record, "layers": layers, "output": str(output)}
