"""Segment a brain tumour with the INT8 U-Net on a design, and count the cycles.

python examples/unet/segment.py [CASE] -o DIR [--plan examples/unet/plan.json] [design options]
"""

import sys
from pathlib import Path

import brats
import click
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from dexgen.design import Design
from dexgen.errors import DexgenError
from dexgen.flows import infer
from dexgen.flows.calibration.metrics import Metric
from dexgen.flows.calibration.pictures import save_figure
from dexgen.flows.cli.guard import OUTPUT_FOLDER, guarded
from dexgen.flows.cli.network import show_tallies
from dexgen.flows.cli.npu import show_layers
from dexgen.flows.cli.options import PATH, design_options
from dexgen.support.outputs import claim, write_file, write_json
from dexgen.support.seal import blank_seal

MODEL = Path(__file__).with_name("unet-int8.onnx")
DICE = Metric("dice", "logits", len(brats.REGIONS), cut=0, overlap=True)
OUTPUTS = {"segmentation.nii": "segmentation", "overlay.png": "picture", "report.json": "case report"}
COLOURS = ("#2ecc71", "#e74c3c", "#f1c40f")


def overlay(case: brats.Case, found: NDArray[np.bool_]) -> Figure:
    """The slice with the most tumour found: the scan, the labels if there are any, and the segmentation."""
    index = int(found[:, 0].sum(axis=(1, 2)).argmax())
    panels = [("FLAIR", None), *([("labels", case.regions)] if case.regions is not None else []), ("dexgen", found)]
    figure = Figure(figsize=(3 * len(panels), 4.4), layout="constrained")
    for axes, (title, regions) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        flair = case.slices[index, 0].T
        axes.imshow(np.where(flair == 0, flair.min(), flair), cmap="gray")
        for region, colour in zip(() if regions is None else regions[index], COLOURS, strict=False):
            axes.imshow(np.ma.masked_equal(region.T, False), cmap=ListedColormap([colour]), alpha=0.6)
        axes.set_title(title)
        axes.axis("off")
    key = [Patch(color=colour, label=region) for region, colour in zip(brats.REGIONS, COLOURS, strict=True)]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    figure.suptitle(case.name, parse_math=False)
    return figure


@guarded
@click.command()
@click.argument("case_path", metavar="[CASE]", type=PATH, required=False)
@click.option("-o", "--output", type=OUTPUT_FOLDER, default="build/unet", show_default=True, metavar="DIR")
@click.option("--plan", type=PATH, metavar="P.json", help="Thresholds from `dexgen calibrate`.  [default: exact]")
@design_options
def segment(case_path: Path | None, output: Path, plan: Path | None, design: Design) -> None:
    """CASE is a BraTS folder or a Decathlon 4-D file. Without one, a synthetic phantom is used."""
    with claim([MODEL], [(output / name, kind) for name, kind in OUTPUTS.items()]):
        segment_case(case_path, plan, design, *(output / name for name in OUTPUTS))


def segment_case(
    scan: Path | None, plan: Path | None, design: Design, image_path: Path, picture_path: Path, report_path: Path
) -> None:
    case = brats.load_case(scan) if scan else brats.phantom()
    if not scan:
        click.echo("No scan was given, so this is a synthetic phantom. Its Dice says nothing about real scans.")
    run = infer(MODEL, case.patches(), design, plan=plan, sign=["logits"])
    found = case.stitch(run.outputs["logits"]) > 0
    report = {"case": case.name, "synthetic": not scan, "dice": None, **run.as_dict()}
    (show_layers if design.is_npu else show_tallies)(f"{case.name}: {run.samples} patches on {design}", report)
    if case.regions is None:
        click.echo("The case has no labels, so there is no Dice.")
    else:
        counts = DICE.counts(found, DICE.target(case.regions, found))
        scores = DICE.case_scores(counts[None], [case.name])[case.name]
        report["dice"] = dice = dict(zip(brats.REGIONS, scores.tolist(), strict=True))
        click.echo("Dice: " + ", ".join(f"{region} {score:.2f}" for region, score in dice.items()))

    image = case.label_image(found)
    image.header["descrip"] = blank_seal("segmentation")
    write_file(image_path, image.to_bytes(), "segmentation")
    save_figure(overlay(case, found), picture_path)
    write_json(report_path, report, 1, "case report")
    click.echo(f"Wrote {image_path}, {picture_path} and {report_path}")


if __name__ == "__main__":
    try:
        segment()
    except DexgenError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status)
