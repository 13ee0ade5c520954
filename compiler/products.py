"""Exact products of integer matrices, which is where the references spend their time."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import Mode

Ints = NDArray[np.integer[Any]]

_FEWEST_MACS = 2**21  # Smaller products do not repay a call of onnxruntime.
_LONGEST_FAN_IN = 2**15  # Beyond it, 255 * 255 * fan-in may not fit int32.
_CACHED_OPERANDS = 2**17


def products(x: NDArray[np.integer[Any]], w: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
    """`x @ w.T`, exactly, for windows `x` (T, N) of int8 or uint8 and filters `w` (K, N). It is int32 or int64.

    Large products of bytes go to onnxruntime's integer kernels, which are several times as fast as float32.
    That is only where a network has loaded it: it is an extra, and loading it takes longer than most other jobs.
    """
    large = x.size * len(w) >= _FEWEST_MACS and x.shape[1] <= _LONGEST_FAN_IN and x.itemsize == 1
    large = large and "onnxruntime" in sys.modules
    if not large or (w.dtype != np.int8 and (w.min() < -128 or w.max() > 127)):
        return _in_floats(x, w)
    unsigned, w = x.view(np.uint8), w.astype(np.int8, copy=False)
    # Without VNNI, uint8 times int8 adds each pair of products in int16. That holds 2 * 127 * 128, but not 255's.
    if unsigned.max() < 128:
        zero_points = 0, 0
    else:
        zero_points, w = (128 * (x.dtype == np.int8), 128), w.view(np.uint8) ^ np.uint8(128)
        unsigned = unsigned ^ np.uint8(128) if zero_points[0] else unsigned
    sums: NDArray[np.int32] = _session(*zero_points).run(None, {"x": unsigned, "w": w})[0]
    return sums


def activate(accumulators: Ints, mode: Mode) -> NDArray[np.int64]:
    """What `mode` makes of an accumulator."""
    if mode == "sign":
        return (accumulators > 0).astype(np.int64)
    wide = accumulators.astype(np.int64, copy=False)
    return np.maximum(wide, 0) if mode == "relu" else wide


def _in_floats(x: NDArray[np.integer[Any]], w: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    # Float32 is twice as fast, and exact while no partial sum can reach 2**24. None comes near float64's 2**53.
    real: Any = np.float32 if 255 * np.abs(w, dtype=np.int64).sum(axis=1).max() < 2**24 else np.float64
    weights, sums = w.T.astype(real), np.empty((len(x), len(w)), np.int64)
    step = max(256, _CACHED_OPERANDS // x.shape[1])
    for start in range(0, len(x), step):
        sums[start : start + step] = x[start : start + step].astype(real) @ weights
    return sums


@cache
def _session(x_zero_point: int, w_zero_point: int) -> Any:
    """One MatMulInteger. Its weights are uint8 if they have a zero point, and otherwise int8."""
    import onnx.parser

    from dexgen.compiler.frontends.onnx.runtime import open_session

    kind = "uint8" if w_zero_point else "int8"
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        products (uint8[T, N] x, {kind}[K, N] w) => (int32[T, K] sums)
        <uint8 x_zero = {{{x_zero_point}}}, {kind} w_zero = {{{w_zero_point}}}>
        {{
            columns = Transpose(w)
            sums = MatMulInteger(x, columns, x_zero, w_zero)
        }}""")
    return open_session(model, small_activations=not w_zero_point)
