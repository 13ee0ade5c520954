"""The conversions at a network's edges, each by the graph's own definition. `c/` does the same, bit for bit."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.binary.ports import Conversion
from dexgen.compiler.npu.binary.records import Kind
from dexgen.compiler.operators.host import Quantize, Softmax
from dexgen.compiler.quantization import Quantization


def convert(step: Conversion, x: NDArray[Any]) -> NDArray[Any]:
    """What `step` makes of `x`. A host node's result may have another size than the one it was compiled for."""
    source, target = step.source, step.target
    match step.kind:
        case Kind.COPY:
            return x if source.shape == target.shape else x.reshape(target.shape)
        case Kind.TRANSPOSE:
            return x.transpose(step.axes).copy()
        case Kind.LOOKUP if step.operand:
            return np.asarray(step.operand.view().take(x.view(np.uint8)))
        case Kind.QUANTIZE:
            return Quantize("", (), (), Quantization(step.scale, step.zero_point, target.dtype))(x)
        case Kind.DEQUANTIZE:
            return np.asarray(Quantization(step.scale, step.zero_point, source.dtype).dequantize(x))
        case Kind.SCALE if step.operand:
            return np.array(x * step.operand.view(), target.dtype, order="C")
        case Kind.ARGMAX:
            return np.asarray(x.argmax(step.axes[0], keepdims=len(target.shape) == x.ndim), target.dtype)
        case Kind.SOFTMAX:
            return Softmax("", (), (), step.axes[0], step.scale, onwards=len(step.axes) > 1)(x)
    raise AssertionError(f"{step.kind.name} lacks its operand")
