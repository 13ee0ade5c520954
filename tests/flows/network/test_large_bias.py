"""A filter that is all but dead gets a bias near the end of int32, and its input's zero point takes it past."""

import numpy as np
import pytest

from dexgen.design import Design
from dexgen.flows.backends import open_backend
from dexgen.flows.network.inference import infer
from dexgen.flows.network.network import Network

SMALL = Design(groups=3, lanes=5)


@pytest.mark.parametrize("design", [SMALL, SMALL.replace(shell="axi", bus=64, buffer_kib=1, front_end_kib=0)], ids=str)
def test_the_verilog_gives_onnxruntimes_outputs(builder, design):
    rtl = open_backend("rtl", design)
    for fan_in, ending in [(4, "Identity"), (4, "Relu"), (20, "Relu"), (4, "Sign")]:
        b = builder(["N", fan_in])
        w = b("DequantizeLinear", np.tile(np.int8([100, -100, 3]), (fan_in, 1)), 1.0, np.int8(0))
        bias = b("DequantizeLinear", np.int32([2**31 - 128, 128 - 2**31, 7]), 1.0, np.int32(0))
        y = b("Gemm", b.qdq("x", zero=-100), w, bias)
        x = np.ones((2, fan_in), np.float32)
        if ending == "Sign":
            assert infer(Network(b.model(y)), x, rtl, sign=[y]).outputs[y].tolist() == [[1, 0, 1]] * 2
        else:
            b.check(b.qdq(b("Relu", y) if ending == "Relu" else y, 2.0**25), x=x, design=rtl)
