"""A chain of layers as plain C: one loop nest for each, with its sizes as constants. It is the processor's baseline."""

from __future__ import annotations

import numpy as np

from dexgen.compiler.geometry import Convolution, Window
from dexgen.compiler.operators.layer import Layer
from dexgen.compiler.operators.movement import Reshape
from dexgen.compiler.operators.pooling import AveragePool
from dexgen.compiler.scales import Scales
from dexgen.compiler.static import StaticGraph

_HEAD = """#include "board.h"

static inline int8_t requantize(int32_t sum, int32_t multiplier, int shift, int zero_point, int low, int high)
{
    int64_t product = (int64_t)sum * multiplier;
    int32_t level = (int32_t)((product + (1LL << (shift - 1)) - 1 + (product >> shift & 1)) >> shift) + zero_point;
    return (int8_t)(level < low ? low : level > high ? high : level);
}

void interrupt(void) {}
"""
_NEST = """
static void __attribute__((noinline)) layer{n}(const int8_t *restrict in, int8_t *restrict out)
{{
    for (int y = 0; y < {rows}; y++)
        for (int x = 0; x < {columns}; x++)
            for (int f = 0; f < {filters}; f++) {{
                int32_t sum = bias{n}[f];
                for (int ky = 0; ky < {kernel[0]}; ky++)
                    for (int kx = 0; kx < {kernel[1]}; kx++) {{
                        int iy = y * {strides[0]} + ky - {before[0]}, ix = x * {strides[1]} + kx - {before[1]};
                        if (iy < 0 || iy >= {height} || ix < 0 || ix >= {width})
                            continue;
                        for (int c = 0; c < {run}; c++)
                            sum += (in[(iy * {width} + ix) * {channels} + f / {per_group} * {run} + c] - {zero_point})
                                   * weights{n}[((f * {kernel[0]} + ky) * {kernel[1]} + kx) * {run} + c];
                    }}
                *out++ = requantize(sum, multiplier{n}[f], shift{n}[f], {to.zero_point}, {to.low}, {to.high});
            }}
}}
"""


def _array(declaration: str, values: np.ndarray) -> str:
    return f"static const {declaration}[] = {{{','.join(map(str, values.ravel().tolist()))}}};\n"


def _nest(n: int, geometry: Convolution, shape: tuple[int, ...], weights, bias, zero_point: int, to: Scales) -> str:
    window, filters, run = geometry.window, geometry.filters, geometry.channels // geometry.groups
    assert window.channels_last and window.dilations == (1, 1) and to.dtype == np.int8
    rows, columns = window.output_space(shape)
    arrays = {
        "int8_t weights": np.moveaxis(weights.reshape(filters, run, -1), 1, -1),
        "int32_t bias": bias,
        "int32_t multiplier": np.broadcast_to(to.multiplier, filters),
        "uint8_t shift": np.broadcast_to(to.shift, filters),
    }
    sizes = dict(rows=rows, columns=columns, filters=filters, run=run, per_group=filters // geometry.groups)  # noqa: C408
    sizes |= dict(zip(("height", "width", "channels"), shape[1:], strict=True))
    steps = {"kernel": window.kernel, "strides": window.strides, "before": [pad for pad, _ in window.padding(shape)]}
    nest = _NEST.format(n=n, zero_point=zero_point, to=to, **sizes, **steps)
    return "".join(_array(f"{name}{n}", values) for name, values in arrays.items()) + nest


def loop_nests(static: StaticGraph, x: np.ndarray) -> tuple[str, str]:
    """Firmware that prints its clocks and its result for `x`, up to the graph's edge; and that result's name."""
    graph, nests = static.graph, []
    operators = [op for op in graph.operators if op not in graph.edges and not isinstance(op, Reshape)]
    for n, operator in enumerate(operators):
        shape = static.tensors[operator.input].shape
        if isinstance(operator, AveragePool):
            geometry = Convolution(shape[-1], shape[-1], shape[-1], operator.window)
            ones, zeros = np.ones((shape[-1], geometry.fan_in), int), np.zeros(shape[-1], int)
            nests.append(_nest(n, geometry, shape, ones, zeros, operator.zero_point, operator.requantization))
            continue
        assert isinstance(operator, Layer)
        geometry, own = operator.geometry, operator.operands
        if not isinstance(geometry, Convolution):
            point = Window((1, 1), (1, 1), (1, 1), (0,) * 4, channels_last=True)
            geometry, shape = Convolution(geometry.fan_in, geometry.filters, 1, point), (1, 1, 1, geometry.fan_in)
        nests.append(_nest(n, geometry, shape, own.weights, own.bias, own.input_zero_point, own.output))
    sizes = [static.tensors[operator.output].bytes for operator in operators]
    calls = "".join(f"layer{n}({f'tensors[{(n - 1) % 2}]' if n else 'input'}, tensors[{n % 2}]);" for n in range(n + 1))
    main = f"""static int8_t tensors[2][{max(sizes)}] UNCLEARED;
        void run(void) {{
            uint32_t began = clocks();
            {calls}
            print_number("", clocks() - began), print(" "), print_hex(tensors[{n % 2}], {sizes[-1]});
        }}
    """
    return "".join([_HEAD, *nests, _array("int8_t input", x), main]), operators[-1].output
