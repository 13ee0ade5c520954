"""Networks that nothing in the NPU or its compiler was chosen on, on the command simulator."""

from __future__ import annotations

from functools import partial

import numpy as np
from _pretrained import download, hub
from _sections import Figures, Table, section, view
from _suite import OTHERS, SUITE, path_of, public, workload
from _vela import estimate, vela
from npu import NPU, thousands
from quantization import MINILM, sentences
from workloads import nuclei

from dexgen.flows import infer, quantize
from dexgen.flows.network.network import Network, load_network

TITLES = {
    "resnet-large": "MLPerf Tiny's large ResNet",
    "streaming-wake-word": "MLPerf Tiny's streaming wake word",
    "birds": "MobileNetV2 for birds, uint8 weights",
    "deeplab": "DeepLabV3, uint8 weights",
    "nuclei": "The nuclei U-Net",
    "minilm": "MiniLM's layers, 48 tokens",
}


def run(network: Network, feed: dict[str, np.ndarray]) -> Figures:
    done = infer(network, feed, NPU)
    if not all(np.array_equal(y, done.outputs[name]) for name, y in network.exact_outputs(feed).items()):
        raise SystemExit(f"{network.name} has other outputs than its graph")
    counted = {"clocks": done.total.clocks, "external_bytes": done.total.external_bytes, "host": len(done.host)}
    return counted | {"macs": done.macs, "utilisation": done.utilisation}


def published(name: str) -> Figures:
    network = load_network(path_of(name))
    return {**run(network, {network.ports[0].name: workload(name).x}), "vela": estimate(path_of(name))}


for _name in ("birds", *OTHERS):
    section(f"npu-untuned-{_name}", SUITE, vela, *[public] * (_name in OTHERS))(partial(published, _name))


@section("npu-untuned-nuclei", SUITE)
def cells() -> Figures:
    network, image = nuclei()
    return run(network, {network.ports[0].name: image})


@section("npu-untuned-minilm", hub)
def minilm() -> Figures:
    typical, unseen = sentences()
    network = Network(quantize(download(MINILM, "onnx/model.onnx"), typical))
    return run(network, {name: x[:1] for name, x in unseen.items()})


@view("npu-untuned")
def table(figures: Figures) -> Table:
    rows = []
    for name, title in TITLES.items():
        own = figures[f"npu-untuned-{name}"]
        theirs = own.get("vela")
        compared = [thousands(theirs["clocks"]), f"{theirs['clocks'] / own['clocks']:.2f}"] if theirs else ["", ""]
        rest = f"{100 * own['utilisation']:.0f}", f"{own['external_bytes'] / 1e6:.2f}", own["host"]
        rows.append([title, f"{own['macs'] / 1e6:,.1f}", thousands(own["clocks"]), *compared, *rest])
    headers = [
        "Network",
        "M MACs",
        "k clocks",
        "Ethos-U85, k clocks",
        "Times fewer",
        "Utilisation, %",
        "MB",
        "Host nodes",
    ]
    return Table(headers, rows)
