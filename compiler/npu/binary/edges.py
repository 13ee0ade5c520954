"""From a lowered graph to the ports of `network.bin`, with the conversions that a runtime owes at its edges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.binary.ports import Conversion, Port, Tensor, row_major
from dexgen.compiler.npu.binary.records import MOST_AXES, Kind, Place, Role, Type
from dexgen.compiler.npu.lowering import Lowered
from dexgen.compiler.npu.stages import Storage
from dexgen.compiler.operators.arithmetic import Rescale, every_level
from dexgen.compiler.operators.base import Operator
from dexgen.compiler.operators.host import ArgMax, Dequantize, Quantize, Softmax
from dexgen.compiler.operators.movement import Identity, Reshape, Transpose
from dexgen.compiler.static import StaticGraph
from dexgen.errors import BadInput

_WIDEST_ELEMENT = 8


class Edges:
    """`ports` in the file's order, the host's operators in each of the `gaps`, and the `arena_bytes` that they need.

    `offsets` has the arena's shared storages. Tensors that only conversions use follow its first `shared_bytes`.
    """

    def __init__(self, static: StaticGraph, lowered: Lowered, offsets: Mapping[Storage, int], shared_bytes: int):
        graph = static.graph
        self._static, self._placements, self._offsets = static, lowered.placements, offsets
        self._spare: dict[str, Tensor] = {}
        self.arena_bytes = shared_bytes
        self.gaps: list[list[Operator]] = [[]]
        edges = {operator.output: operator for operator in graph.edges}
        for step in lowered.steps:
            if isinstance(step, tuple):
                self.gaps.append([])
            elif edges.get(step.output) is None:
                self.gaps[-1].append(step)
        inputs = [port.name for port in graph.ports]
        self._opening = [
            op for op in graph.operators if op.output in edges and isinstance(op, Quantize) and op.input in inputs
        ]
        self._closing = {name: op for name, op in edges.items() if op not in self._opening}

        # Whatever is read from the arena must be written there, so those who read are settled first.
        outputs = [self._reading(Role.OUTPUT, len(self.gaps) - 1, name) for name in graph.outputs]
        known, between = set(inputs), list[Port]()
        for gap, operators in enumerate(self.gaps):
            for operator in operators:
                between += [self._reading(Role.TO_HOST, gap, name) for name in operator.reads if name not in known]
                known.update(operator.reads, operator.writes)
        for gap, operators in enumerate(self.gaps):
            written = (name for operator in operators for name in operator.writes)
            between += [self._writing(Role.FROM_HOST, gap, name) for name in written if self._is_stored(name)]
        between.sort(key=lambda port: port.gap)
        self.ports = (*(self._writing(Role.INPUT, 0, name) for name in inputs), *outputs, *between)

    def _own(self, name: str) -> Tensor:
        """As the model has it."""
        tensor = self._static.tensors.get(name)
        if tensor is None or Type.of(tensor.dtype) is Type.OTHER:
            return Tensor(name, Type.OTHER.dtype, (0,), (0,))
        if len(tensor.shape) > MOST_AXES:
            raise BadInput(f"tensor {name!r} has {len(tensor.shape)} axes, and the runtime takes at most {MOST_AXES}")
        own = Tensor(name, tensor.dtype, tensor.shape, row_major(tensor.shape, tensor.dtype.itemsize))
        levels = tensor.quantization
        return replace(own, scale=float(np.float32(levels.scale)), zero_point=levels.zero_point) if levels else own

    def _scratch(self, name: str) -> Tensor:
        if name not in self._spare:
            self._spare[name] = replace(self._own(name), place=Place.ARENA, offset=self.arena_bytes)
            self.arena_bytes += -(-self._spare[name].span // _WIDEST_ELEMENT) * _WIDEST_ELEMENT
        return self._spare[name]

    def _is_stored(self, name: str) -> bool:
        return name in self._placements or name in self._spare

    def _stored(self, name: str) -> Tensor:
        if (placed := self._placements.get(name)) is None:
            return self._scratch(name)
        offset = self._offsets[placed.storage]
        return replace(self._own(name), dtype=placed.stored, strides=placed.strides, place=Place.ARENA, offset=offset)

    def _writing(self, role: Role, gap: int, name: str) -> Port:
        own = self._own(name)
        steps = [Conversion(Kind.COPY, own, self._stored(name))] if self._is_stored(name) else []
        steps += [_conversion(op, own, self._stored(op.output)) for op in self._opening if op.input == name]
        return Port(role, gap, own, steps[0].target if steps else own, tuple(steps))

    def _reading(self, role: Role, gap: int, name: str) -> Port:
        root, operators = name, list[Operator]()
        while root in self._closing:
            operators.insert(0, self._closing[root])
            root = operators[0].input
        own, stored, steps = self._own(name), self._stored(root), list[Conversion]()

        def source() -> Tensor:
            return steps[-1].target if steps else stored

        def target(tensor: str) -> Tensor:
            return own if tensor == name else self._scratch(tensor)

        if root in self._placements and (scales := self._placements[root].scales) is not None:
            steps.append(Conversion(Kind.SCALE, stored, target(root), _constant(scales, stored.shape)))
        for operator in operators:
            if isinstance(operator, Softmax | ArgMax) and not source().dense:
                steps.append(Conversion(Kind.COPY, source(), target(operator.input)))
            steps.append(_conversion(operator, source(), target(operator.output)))
        return Port(role, gap, own, stored, tuple(steps or [Conversion(Kind.COPY, stored, own)]))


def _constant(values: NDArray[Any], shape: Shape) -> Tensor:
    values = np.ascontiguousarray(values).reshape(np.shape(values))
    spread = np.broadcast_to(values, shape)
    return Tensor("", values.dtype, shape, spread.strides, Place.FILE, content=values.tobytes())


def _conversion(operator: Operator, source: Tensor, target: Tensor) -> Conversion:
    axes = range(len(source.shape))
    match operator:
        case Identity() | Reshape():
            return Conversion(Kind.COPY, source, target)
        case Transpose():
            order = tuple(axes[axis] for axis in operator.order)
            turned = replace(source, shape=target.shape, strides=tuple(source.strides[axis] for axis in order))
            return Conversion(Kind.TRANSPOSE, turned, target, axes=order)
        case Rescale():
            return Conversion(Kind.LOOKUP, source, target, _constant(operator(every_level(source.dtype)), (256,)))
        case Quantize(to=levels) | Dequantize(source=levels):
            kind = Kind.QUANTIZE if isinstance(operator, Quantize) else Kind.DEQUANTIZE
            return Conversion(kind, source, target, None, float(np.float32(levels.scale)), levels.zero_point)
        case Softmax():
            over = tuple(axes[operator.axis :]) if operator.onwards else (axes[operator.axis],)
            return Conversion(Kind.SOFTMAX, source, target, None, operator.beta, axes=over)
        case ArgMax():
            return Conversion(Kind.ARGMAX, source, target, axes=(axes[operator.axis],))
    raise AssertionError(f"{operator.kind} is at the graph's edge, and has no conversion")
