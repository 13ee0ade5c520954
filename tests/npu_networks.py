"""Small networks for the NPU's compiler, and their run against the reference."""

import numpy as np

from dexgen.compiler.npu.compiling import compile_graph
from dexgen.compiler.operators.resize import resizing
from dexgen.compiler.quantization import NO_LIMITS
from dexgen.flows.npu.compiling import check_compiled
from dexgen.flows.npu.inference import Runner
from dexgen.npu.shape import Npu
from dexgen.verify.npu.model import ModelDevice
from dexgen.verify.npu.stimulus import layers

SMALL = Npu(16, 16, tile=6, requantizers=2, sram_kib=16)
DESIGNS = [SMALL, Npu(8, 3, 8, 4, 2, 16, 64), Npu(32, 20, sram_kib=24, coding="twos-complement"), Npu(sram_kib=16)]


def run(static, feed, npu, **switches):
    """Compile, check for hazards, simulate, and compare with the graph's reference."""
    compiled = compile_graph(static, npu, **switches)
    check_compiled(compiled)
    outputs = Runner(compiled, ModelDevice(npu, compiled.binary.memory)).run(feed)
    np.testing.assert_equal(outputs, static.graph.run(feed))
    return compiled


def convolve(build, x, filters, size=3, stride=1, groups=1):
    return layers.layer(build, x, layers.convolving(build, x, build.square_window(size, stride), filters, groups))


def doubled(build, x):
    shape, scale = build.values[x].shape, build.scales[x]
    positions = {axis: (np.arange(2 * shape[axis]) - 0.5) / 2 for axis in build.space_axes(x)}
    return build.apply([x], resizing(shape, positions, scale, scale, NO_LIMITS))
