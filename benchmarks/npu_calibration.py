"""What a plan within one point saves on the NPU. It is made on calibration data, and scored on other data."""

from __future__ import annotations

import numpy as np
from _harness import dexgen
from _photographs import photographs
from _sections import Figures, Table, data, section, view
from _suite import SUITE, path_of
from _unet import BRATS, EXAMPLE, UNET
from npu import NPU, thousands
from unet import scores

from dexgen.flows import infer
from dexgen.flows.network.network import load_network

UNET_PLAN = EXAMPLE / "plan-npu.json"


@section("npu-calibration-resnet18", SUITE, data("imagenet-calibration"))
def resnet() -> Figures:
    network = load_network(model := path_of("resnet18"))
    scale = network.graph.quantization[network.ports[0].name]
    (x, y), (unseen, labels) = (photographs(folder=folder) for folder in ("imagenet-calibration", "imagenet"))
    x, unseen = (scale.quantize(np.moveaxis(images, 1, -1) / scale.scale) for images in (x, unseen))
    np.savez("calibration.npz", x=x, y=y)
    made = dexgen(
        "calibrate", model, "calibration.npz", "-o", "plan.json", "--shell", "npu", "--budget", 1, "--holdout", 0
    )
    figures = {"cpu_seconds": made.cpu_seconds}
    for name, plan in {"exact": None, "calibrated": "plan.json"}.items():
        run = infer(network, unseen, NPU, plan=plan)
        decided = run.outputs[network.outputs[0]].reshape(len(unseen), -1).argmax(axis=1)
        figures[name] = {"score": 100 * np.mean(decided == labels), "clocks": run.total.clocks / run.samples}
    return figures


@section("npu-calibration-unet", BRATS)
def unet() -> Figures:
    figures = {}
    for name, plan in {"exact": None, "calibrated": UNET_PLAN}.items():
        clocks = []

        def segment(patches: np.ndarray, plan: object = plan, clocks: list[int] = clocks) -> np.ndarray:
            run = infer(UNET, patches, NPU, plan=plan)
            clocks.append(run.total.clocks)
            return run.outputs["logits"]

        found = scores(segment)
        figures[name] = {"score": found["dice"], "clocks": sum(clocks) / found["patches"], "patches": found["patches"]}
    return figures


@view("npu-calibration")
def table(figures: Figures) -> Table:
    rows = []
    for name, title in {"resnet18": "ResNet-18, top-1", "unet": "U-Net, Dice"}.items():
        exact, planned = (figures[f"npu-calibration-{name}"][each] for each in ("exact", "calibrated"))
        both = [
            *(f"{own['score']:.2f}" for own in (exact, planned)),
            *(thousands(own["clocks"]) for own in (exact, planned)),
        ]
        rows.append([title, *both, f"{exact['clocks'] / planned['clocks']:.2f}"])
    return Table(["Network", "Score, exact", "With the plan", "k clocks, exact", "With the plan", "Times fewer"], rows)
