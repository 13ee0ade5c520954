"""The networks that the NPU is measured on, each with one input that no choice was made on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _photographs import photographs
from _sections import DATA, data
from _unet import UNET, unet_patch
from tflite_files import samples

from dexgen.flows.network.network import load_network

SEVEN = ("anomaly", "keywords", "resnet8", "wake-words", "mobilenetv2", "resnet18", "unet")
LARGE = SEVEN[-3:]
SUITE = data("suite", "models", "imagenet", "brats/test")
PUBLIC = "DEXGEN_MODELS"
"""Names a folder with `OTHERS`."""
OTHERS = {
    "resnet-large": "pretrainedResnet_large_int8.tflite",
    "streaming-wake-word": "str_ww_ref_model.tflite",
    "deeplab": "deeplabv3_mnv2_dm05_pascal_quant.tflite",
}


class Workload(NamedTuple):
    model: Path
    x: np.ndarray


def public() -> str | None:
    folder = Path(os.environ.get(PUBLIC, "."))
    return next((f"there is no {name} in ${PUBLIC}" for name in OTHERS.values() if not (folder / name).exists()), None)


def path_of(name: str) -> Path:
    if name in OTHERS:
        return Path(os.environ[PUBLIC], OTHERS[name])
    models = {"mobilenetv2-qdq": "mobilenetv2-qdq.onnx", "birds": "birds-uint8.tflite"}
    return (
        UNET
        if name == "unet"
        else DATA / "models" / models[name]
        if name in models
        else DATA / "suite" / f"{name}.tflite"
    )


def workload(name: str) -> Workload:
    path = path_of(name)
    if name == "unet":
        return Workload(path, unet_patch())
    if name == "mobilenetv2-qdq":
        return Workload(path, photographs()[0][:1])
    network = load_network(path)
    if name == "streaming-wake-word":  # Random bytes use every plane, which is the worst case.
        (port,) = network.ports
        return Workload(path, np.random.default_rng(0).integers(-128, 128, port.shape, np.int8))
    return Workload(path, samples(name, network)[0][:1])
