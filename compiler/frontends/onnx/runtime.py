"""Running ONNX models, or pieces of them, on onnxruntime."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import version_converter

from dexgen.compiler.frontends.onnx.nodes import opset_of
from dexgen.compiler.frontends.onnx.rewrites.unsigned import with_unsigned_weights
from dexgen.errors import BadInput, DexgenError

_ERRORS = onnxruntime.capi.onnxruntime_pybind11_state
SETTLED_OPSET = 21  # onnx defines newer opsets before onnxruntime has their kernels


@contextmanager
def blame_input(what: str) -> Iterator[None]:
    """Report what onnx or onnxruntime raises as bad input. Their errors share no narrower base class."""
    try:
        yield
    except (DexgenError, MemoryError):
        raise
    except Exception as error:
        raise BadInput(f"{what}: {' '.join(str(error).split())}") from error


def open_session(
    model: onnx.ModelProto, simplified: Path | None = None, arena: bool = False, small_activations: bool = False
) -> Any:
    """A session that runs each node as ONNX defines it: the fused INT8 kernels saturate on some CPUs.

    With `simplified`, a copy is saved there with constants, BatchNorm and biases folded. With `small_activations`, the
    caller keeps those of integer products under 128, where the faster kernels cannot saturate.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if simplified:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified)
    elif not small_activations:
        model = with_unsigned_weights(model)
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = arena  # an arena for each of a hundred sessions would add up
    options.log_severity_level = 4
    with blame_input("onnxruntime cannot load the model"):
        try:
            return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except (_ERRORS.NotImplemented, _ERRORS.Fail):
            if opset_of(model) <= SETTLED_OPSET:
                raise
            settled = version_converter.convert_version(model, SETTLED_OPSET)
            return open_session(settled, simplified, arena, small_activations)
