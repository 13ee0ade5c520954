"""The walk through a graph: which operators the NPU runs, and what passes between it and the host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.lowering.builder import Builder, image_for
from dexgen.compiler.npu.lowering.elementwise import lower_binary
from dexgen.compiler.npu.lowering.hoisting import hoisted
from dexgen.compiler.npu.lowering.layers import is_raw, lower_layer
from dexgen.compiler.npu.lowering.lowered import Approximation, Lowered, Placement, Segment
from dexgen.compiler.npu.lowering.movement import lower_movement
from dexgen.compiler.npu.lowering.pooling import lower_average_pool, lower_max_pool
from dexgen.compiler.npu.lowering.resizing import lower_resize
from dexgen.compiler.npu.lowering.values import SAME, Value
from dexgen.compiler.npu.stages import Storage
from dexgen.compiler.operators.arithmetic import Add, Multiply, Rescale, Table, every_level
from dexgen.compiler.operators.base import Operator, Unsupported
from dexgen.compiler.operators.host import Conversion, Foreign, HostNode
from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.operators.movement import Constant, Movement
from dexgen.compiler.operators.pooling import AveragePool, MaxPool
from dexgen.compiler.operators.resize import Resize
from dexgen.compiler.passes.gain import with_gain
from dexgen.compiler.quantization import EIGHT_BIT
from dexgen.compiler.requantization import Unrounded
from dexgen.compiler.static import StaticGraph
from dexgen.npu.shape import Npu


def _raw_scales(layer: Layer, shape: Shape) -> NDArray[np.float64] | None:
    """The scale of each output for an input of `shape`, with the axes along which it never changes cut to one."""
    if not layer.operands or not isinstance(output := layer.operands.output, Unrounded) or output.scale is None:
        return None
    each = np.broadcast_to(output.scale, (layer.geometry.windows(shape), layer.geometry.filters))
    scales: NDArray[np.float64] = layer.geometry.arrange(each, shape)
    for axis in range(scales.ndim):
        scales = scales if np.diff(scales, axis=axis).any() else scales.take([0], axis)
    return scales


class Walk:
    def __init__(
        self, static: StaticGraph, npu: Npu, approximations: Mapping[str, Approximation], fold: bool, depthwise: bool
    ) -> None:
        self._graph, self._tensors, self._builder = static.graph, static.tensors, Builder(npu)
        self._approximations, self._fold, self._depthwise = approximations, fold, depthwise
        self._values: dict[str, Value] = {}
        self._raw: dict[str, NDArray[np.float64] | None] = {}
        """The scales of tensors that are int32 sums. Their values have an axis more, for the bytes."""
        self._on_host = {port.name for port in self._graph.ports}
        self._waiting: list[Operator] = []
        """The host's operators that need the open segment. They run once the NPU needs them, or at the end."""
        self._steps: list[Segment | Operator] = []
        self._placements: dict[str, Placement] = {}
        self._inputs: list[list[str]] = [[]]
        self._outputs: list[list[str]] = []
        self._refused: list[HostNode] = []
        self._written: set[Storage] = set()

    def lowered(self) -> Lowered:
        for operator in self._graph.operators:
            if isinstance(operator, Foreign | Conversion) or operator in self._graph.edges:
                self._give_to_host(operator)
            elif not isinstance(operator, Constant) and operator.output not in self._values:
                self._try(operator)
        self._close(self._graph.outputs)
        inputs, outputs = (tuple(map(tuple, names[: len(self._outputs)])) for names in (self._inputs, self._outputs))
        crossing = {name: self._placements[name] for names in (*inputs, *outputs) for name in names}
        return Lowered(tuple(self._steps), crossing, inputs, outputs, (*self._graph.host, *self._refused))

    def _try(self, operator: Operator) -> None:
        builder, tensors = self._builder, [self._tensors[name] for name in (*operator.reads, operator.output)]
        operands = tensors[: 1 if isinstance(operator, Layer) else -1]
        if any(tensor.dtype not in EIGHT_BIT for tensor in operands) or not all(tensor.size for tensor in tensors):
            self._refuse(operator, "its input is not 8-bit" if all(t.size for t in tensors) else "a tensor is empty")
            return
        if any(self._graph.producers.get(tensor.name) in self._waiting for tensor in operands):
            self._close(())
        builder.name, builder.kind = operator.name, operator.operator if isinstance(operator, Layer) else operator.kind
        stages, copies = len(builder.stages), dict(builder.copies)
        try:
            self._lower(operator, [tensor.name for tensor in operands])
        except Unsupported as reason:
            builder.stages[stages:], builder.copies = [], copies
            self._refuse(operator, str(reason))

    def _refuse(self, operator: Operator, reason: str) -> None:
        self._refused.append(HostNode(operator.name, operator.kind, reason))
        self._give_to_host(operator)

    def _table_after(self, name: str) -> tuple[bytes, list[str]]:
        """What the tables and rescalings that alone read `name` make of it, and the tensors along the way."""
        graph, names = self._graph, [name]
        levels = every_level(self._tensors[name].dtype)
        while self._fold and len(readers := graph.consumers[names[-1]]) == 1 and names[-1] not in graph.outputs:
            if not isinstance(readers[0], Rescale | Table) or readers[0] in graph.edges:
                break
            levels = readers[0](levels)
            names.append(readers[0].output)
        return levels.tobytes(), names

    def _lower(self, operator: Operator, reads: Sequence[str]) -> None:
        builder, output = self._builder, self._tensors[operator.output]
        # A constant is laid out as the other operands are.
        given = {name: self._value(name) for name in reads if not isinstance(self._graph.producers.get(name), Constant)}
        values = [given.get(name) or self._constant(name, [*given.values()]) for name in reads]
        table, names = SAME, [output.name]
        if isinstance(operator, Layer | Add | Multiply | AveragePool | Resize) and output.dtype in EIGHT_BIT:
            table, names = self._table_after(output.name)
        match operator:
            case Layer():
                approximation = self._approximations.get(operator.name, Approximation())
                layer = operator if approximation.gain is None else with_gain(operator, approximation.gain)
                result = lower_layer(builder, layer, values[0], approximation, self._depthwise, table)
                if is_raw(layer):
                    self._raw[output.name] = _raw_scales(layer, values[0].shape)
                else:
                    result = builder.reshaped(result, output.shape)
            case Add() | Multiply():
                result = lower_binary(builder, operator, values[0], values[1], table)
            case AveragePool():
                result = lower_average_pool(builder, operator, values[0], table)
            case MaxPool():
                result = lower_max_pool(builder, operator, values[0])
            case Resize():
                result = lower_resize(builder, operator, values[0], table)
            case Rescale() | Table():
                result = values[0].mapped(operator(every_level(values[0].dtype)).tobytes(), output.dtype)
            case Movement():
                result = lower_movement(builder, operator, values)
            case _:
                raise Unsupported("the NPU has no such operator")
        if output.name not in self._raw:
            result = replace(result, dtype=self._tensors[names[-1]].dtype)
        if isinstance(operator, Movement | Rescale | Table | Resize):
            builder.origin(result, (builder.name, builder.kind))
        self._values |= dict.fromkeys(names, result if self._fold else builder.single(result))

    def _constant(self, name: str, beside: Sequence[Value]) -> Value:
        operator = self._graph.producers[name]
        assert isinstance(operator, Constant)
        content: NDArray[Any] = operator.value
        order = next((value.order for value in beside if len(value.shape) == content.ndim), tuple(range(content.ndim)))
        image = image_for(name, content.shape, order, content.transpose(order).tobytes())
        return Value.dense(image, content.shape, content.dtype, order)

    def _value(self, name: str) -> Value:
        """The host writes one of its own with the channels last, unless it is an input just as it is given."""
        if name not in self._values:
            tensor, rank = self._tensors[name], len(self._tensors[name].shape)
            moved = tensor.layout == "channels_first" and name in self._graph.producers
            order = (0, *range(2, rank), 1) if moved else tuple(range(rank))
            self._values[name] = Value.dense(image_for(name, tensor.shape, order), tensor.shape, tensor.dtype, order)
            self._place(name, self._values[name])
            self._inputs[-1].append(name)
        return self._values[name]

    def _place(self, name: str, value: Value) -> None:
        (piece,), tensor = value.pieces, self._tensors[name]
        assert piece.image
        strides, raw = piece.strides[: len(tensor.shape)], name in self._raw
        self._placements[name] = Placement(
            piece.image.storage, tensor.dtype, tensor.shape, strides, raw, self._raw.get(name)
        )

    def _give_to_host(self, operator: Operator) -> None:
        for name in operator.reads:
            if isinstance(constant := self._graph.producers.get(name), Constant) and name not in self._on_host:
                self._give_to_host(constant)
        if self._on_host.issuperset(operator.reads):
            self._steps.append(operator)
            self._on_host.update(operator.writes)
        else:
            self._waiting.append(operator)

    def _close(self, outputs: Sequence[str]) -> None:
        """End the segment, with what the waiting operators and `outputs` need of it, and run those."""
        builder, producers = self._builder, self._graph.producers
        for name in outputs:
            if isinstance(producers.get(name), Constant) and name not in self._on_host:
                self._give_to_host(producers[name])
        wanted = dict.fromkeys([*(name for operator in self._waiting for name in operator.reads), *outputs])
        names = [name for name in wanted if name in self._values and name not in self._on_host]
        for name in names:
            value, builder.name = self._values[name], producers[name].name
            # An output that the host takes as it is has the file's layout. A conversion takes any.
            as_filed = name in self._graph.outputs and name not in self._raw
            order = tuple(range(len(value.shape))) if as_filed else value.order
            order = (*(axis for axis in order if axis < len(order) - 1), len(order) - 1) if name in self._raw else order
            value = builder.dense(value, order)
            self._written.update(stage.output.storage for stage in builder.stages)
            image = value.pieces[0].image
            self._place(name, value if image and image.storage in self._written else builder.copy(value, order))
        if builder.stages:
            self._written.update(stage.output.storage for stage in builder.stages)
            self._steps.append(hoisted(builder.stages))
            builder.stages = []
            self._inputs.append([])
            self._outputs.append([])
        if names:
            self._outputs[-1] += names
        self._steps += self._waiting
        self._on_host.update(names, *(operator.writes for operator in self._waiting))
        self._waiting = []
