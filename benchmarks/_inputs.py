"""Seeded inputs of any size, written into the working folder. Nothing in dexgen was tuned to them."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dexgen.design import Design
from dexgen.flows import generate, quantize

CHANNELS, SIDE, CLASSES = 20, 22, 7
WIDTHS = (500, 130, 70, CLASSES)


def design_folder(design: Design) -> str:
    return str(generate(design, "design")["folder"])


def operands(windows: int, filters: int, fan_in: int) -> str:
    rng = np.random.default_rng(1)
    x, w = rng.integers(0, 200, (windows, fan_in), "u1"), rng.integers(-100, 101, (filters, fan_in), "i1")
    np.savez("operands.npz", x=x, w=w)
    return "operands.npz"


def samples(count: int, shape: tuple[int, ...] = (CHANNELS, SIDE, SIDE)) -> str:
    np.save("x.npy", np.random.default_rng(2).random((count, *shape), np.float32))
    return "x.npy"


def _model(steps: list[tuple[str, tuple[int, ...] | None]], shape: tuple[int, ...]) -> str:
    """A chain of operators, each with the shape of its weights if it has any."""
    rng, nodes, weights = np.random.default_rng(3), [], []
    for i, (operator, size) in enumerate(steps):
        if size:
            values = rng.normal(0, (2 / np.prod(size[1:])) ** 0.5, size)
            weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{i}"))
        inputs = [f"t{i}", f"w{i}"] if size else [f"t{i}"]
        attributes = {"Conv": {"pads": [1] * 4}, "Gemm": {"transB": 1}}.get(operator, {})
        nodes.append(helper.make_node(operator, inputs, [f"t{i + 1}"], f"{operator}{i}", **attributes))
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", *size])
        for name, size in (("t0", shape), (f"t{len(steps)}", [CLASSES]))
    )
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "float.onnx")
    return "float.onnx"


def float_cnn(layers: int) -> str:
    """3x3 convolutions with ReLU, and then a classifier."""
    convolutions = [("Conv", (CHANNELS, CHANNELS, 3, 3)), ("Relu", None)] * (layers - 1)
    classifier = [("GlobalAveragePool", None), ("Flatten", None), ("Gemm", (CLASSES, CHANNELS))]
    return _model([*convolutions, *classifier], (CHANNELS, SIDE, SIDE))


def int8_cnn(layers: int) -> str:
    typical = np.random.default_rng(4).random((4, CHANNELS, SIDE, SIDE), np.float32)
    onnx.save(quantize(float_cnn(layers), typical), "int8.onnx")
    return "int8.onnx"


def perceptron() -> str:
    steps = [step for n, k in pairwise(WIDTHS) for step in (("Gemm", (k, n)), ("Sigmoid", None))]
    return _model(steps[:-1], WIDTHS[:1])
