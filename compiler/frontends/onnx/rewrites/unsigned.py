"""Unsigned weights for the integer products that have unsigned activations.

Without VNNI, onnxruntime adds each pair of uint8 times int8 products in int16, which saturates. Its products of two
uint8s, and of two int8s, are exact.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from dexgen.compiler.frontends.onnx.editing import Editor, bodies, every_node
from dexgen.compiler.frontends.onnx.nodes import DOMAINS, operand

_OPERANDS: dict[str, tuple[tuple[int, ...], ...]] = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), ((0, 2), (3, 5))),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), ((0, 2), (1, 3))),
    "MatMulIntegerToFloat": ((0, 4), (1, 5)),
    "QAttention": ((0, 6), (1, 7)),
    "DynamicQuantizeMatMul": ((), (1, 3)),
    "DynamicQuantizeLSTM": ((), (1, 9), (2, 11)),
}
"""Which inputs have the activations and their zero point, and then each tensor of weights and its zero point."""


def _types(model: onnx.ModelProto) -> dict[str, set[int]]:
    """By name. Two subgraphs may each have a tensor of one name."""
    top, types = onnx.shape_inference.infer_shapes(model).graph, defaultdict(set)
    for graph in (top, *(body for node in every_node(top) for body in bodies(node))):
        for tensor in graph.initializer:
            types[tensor.name].add(tensor.data_type)
        for value in (*graph.input, *graph.value_info, *graph.output):
            types[value.name] |= {value.type.tensor_type.elem_type} - {TensorProto.UNDEFINED}
    return types


def with_unsigned_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """`model` with 128 added to such weights and to their zero points."""
    if not any(node.op_type in _OPERANDS for node in every_node(model.graph)):
        return model
    editor, types = Editor(model), _types(model)

    def is_signed(node: NodeProto, indices: tuple[int, ...]) -> bool:
        return any(types[operand(node, index)] == {TensorProto.INT8} for index in indices)

    def unsigned(name: str) -> str:
        if not name:
            return editor.constant(np.uint8(128))
        raised = editor.add("Add", editor.add("Cast", name, to=TensorProto.INT32), editor.constant(np.int32(128)))
        return editor.add("Cast", raised, to=TensorProto.UINT8)

    def rule(node: NodeProto) -> str | None:
        if node.domain not in DOMAINS or node.op_type not in _OPERANDS:
            return None
        activations, *weights = _OPERANDS[node.op_type]
        signed = [index for pair in weights if is_signed(node, pair) for index in pair]
        if not signed or is_signed(node, activations):
            return None
        replaced = {index: unsigned(operand(node, index)) for index in signed}
        copy = editor.keep(node)
        copy.input[:] = [replaced.get(i, operand(node, i)) for i in range(max(len(node.input), max(signed) + 1))]
        return str(next(filter(None, copy.output)))

    return editor.rewritten(rule)
