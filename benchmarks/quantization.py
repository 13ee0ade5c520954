"""`quantize` with no options on public models: made on one set of samples, and scored through `infer` on another."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnx
from _harness import dexgen
from _photographs import photographs
from _pretrained import download, hub, resnet18, vit
from _sections import Figures, Table, data, section, view

from dexgen.flows.quantization.runner import Runner

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES, TOKENS = 200, 48


def measure(model: Path, typical: dict[str, Any], unseen: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The float and the INT8 model's output on `unseen`, and the figures that every model has."""
    np.savez("typical.npz", **typical)
    np.savez("unseen.npz", **unseen)
    made = dexgen("quantize", model, "typical.npz", "-o", "int8.onnx", "--json")
    ran = dexgen("infer", "int8.onnx", "unseen.npz", "-o", "out.npz", "--engine", "parallel", "--json").report
    feeds = ({name: x[i : i + 1] for name, x in unseen.items()} for i in range(ran["samples"]))
    runner = Runner(onnx.load(model))
    expected = np.concatenate([outputs[runner.names[0]] for outputs in runner.each(feeds)])
    forms = [part["form"] for part in made.report["not_fixed"] if part["kind"] == "layer"]
    figures = {
        "engine_percent": 100 * ran["macs"] / (ran["macs"] + ran["host_macs"]),
        "layers": len(made.report["layers"]),
        "dynamic": forms.count("dynamic"),
        "float": forms.count("float"),
        "asymmetric": made.report["asymmetric"],
        "host_nodes": len(made.report["host"]),
        "cpu_seconds": made.cpu_seconds,
        "peak_mib": made.peak_mib,
    }
    return expected, np.load("out.npz")[runner.names[0]], figures


def classifier(build: Any, **normalisation: float) -> Figures:
    (typical, _), (unseen, labels) = (
        photographs(folder=folder, **normalisation) for folder in ("imagenet-calibration", "imagenet")
    )
    expected, got, figures = measure(build(Path("float.onnx")), {"image": typical}, {"image": unseen})
    expected, got = expected.argmax(axis=1), got.argmax(axis=1)
    shares = {"float_top1": expected == labels, "top1": got == labels, "same": got == expected}
    return figures | {name: 100 * float(hits.mean()) for name, hits in shares.items()}


NEEDS = hub, data("imagenet", "imagenet-calibration")
section("quantization-resnet", *NEEDS)(partial(classifier, resnet18))
section("quantization-vit", *NEEDS)(partial(classifier, vit, mean=0.5, deviation=0.5))


def sentences() -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of Python's own help as MiniLM's inputs: every second one for the ranges, and the others."""
    from tokenizers import Tokenizer

    text = " ".join(" ".join(topics.values()).split())
    found = list(dict.fromkeys(re.findall(r"[A-Z][a-z][A-Za-z ,'-]{40,200}\.", text)))[: 2 * SENTENCES]
    tokenizer = Tokenizer.from_file(str(download(MINILM, "tokenizer.json")))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    coded = tokenizer.encode_batch(found)
    typical, unseen = (
        {name: np.array([getattr(each, field) for each in coded[half::2]]) for name, field in fields.items()}
        for half in range(2)
    )
    return typical, unseen


@section("quantization-minilm", hub)
def minilm() -> Figures:
    typical, unseen = sentences()
    *states, figures = measure(download(MINILM, "onnx/model.onnx"), typical, unseen)
    a, b = ((tokens * unseen["attention_mask"][..., None]).sum(axis=1) for tokens in states)
    return figures | {"cosine": float(((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))).mean())}


@view("quantization-table")
def table(figures: Figures) -> Table:
    rows = []
    for title, key in (("ResNet-18", "resnet"), ("ViT-B/16", "vit"), ("MiniLM-L6", "minilm")):
        own = figures[f"quantization-{key}"]
        if "cosine" in own:
            scores = ["", "", f"cosine {own['cosine']:.4f}"]
        else:
            scores = [f"{own['float_top1']:.1f}", f"{own['top1']:.1f}", f"{own['same']:.1f} % of decisions"]
        forms = f"{own['layers'] - own['dynamic']} / {own['dynamic']} / {own['float']}"
        rest = f"{own['engine_percent']:.1f}", forms, round(own["cpu_seconds"]), own["peak_mib"]
        rows.append([title, *scores, *rest])
    headers = ["Model", "Top-1, float", "Top-1, INT8", "Agreement with float", "MACs on the engine, %"]
    return Table([*headers, "Layers: fixed / dynamic / float", "CPU s", "Peak MiB"], rows)
