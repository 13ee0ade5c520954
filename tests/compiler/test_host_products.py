"""Integer products on onnxruntime. Two products of 255 and 127 overflow the 16-bit sums of AVX2.

Only a processor without VNNI saturates, such as valgrind's. On any, the operands' types are checked.
"""

import numpy as np
import onnx.parser
import pytest

from dexgen.compiler.frontends.onnx.rewrites.unsigned import with_unsigned_weights
from dexgen.compiler.frontends.onnx.runtime import open_session

CALLS = {
    "QLinearMatMul(x, one, zero, w, one, w_zero, step, zero)": "same",
    "QLinearConv(x, one, zero, w, one, w_zero, step, zero)": "same",
    "com.microsoft.QGemm(x, one, zero, w, one, w_zero, , step, zero)": "same",
    "MatMulInteger(x, w)": "int32",
    "ConvInteger(x, w, zero, w_zero)": "int32",
    "com.microsoft.MatMulIntegerToFloat(x, w, one, one)": "float",
}


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("kind", ["uint8", "int8"])
@pytest.mark.parametrize("call", CALLS)
def test_they_do_not_saturate(call, kind, constant):
    x_shape, w_shape = ([1, 4, 1, 1],) * 2 if "Conv" in call else ([1, 4], [4, 1])
    top, weights, w_zero = np.iinfo(kind).max, [127, 127, 127, -13], 2 * ("w_zero" in call)
    y = f"{CALLS[call].replace('same', kind)}{[1] * len(x_shape)} y"
    w = f", int8{w_shape} w"
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13, "com.microsoft" : 1]>
        product ({kind}{x_shape} x {w * (not constant)}) => ({y})
        <float one = {{1}}, {kind} zero = {{0}}, int8 w_zero = {{{w_zero}}}, float step = {{{4 * top}}}
         {f"{w} = {{{str(weights)[1:-1]}}}" * constant}>
        {{ y = {call} }}""")
    feed = {"x": np.full(x_shape, top, kind)} | ({} if constant else {"w": np.int8(weights).reshape(w_shape)})
    total = sum(weight - w_zero for weight in weights)
    assert open_session(model).run(None, feed)[0].item() == (total / 4 if "step" in call else top * total)
    assert ("w" in with_unsigned_weights(model).graph.node[-1].input) == (kind == "int8")


def test_a_product_in_a_branch_with_activations_of_an_inferred_type():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        product (float[1, 4] real, bool taken) => (int32[1, 1] y)
        <int8[4, 1] w = {127, 127, 127, 127}>
        {
            x, step, zero = DynamicQuantizeLinear(real)
            y = If(taken) <
                then_branch = first () => (int32[1, 1] a) { a = MatMulInteger(x, w, zero) },
                else_branch = second () => (int32[1, 1] b) { b = Constant<value = int32[1, 1] {0}>() }>
        }""")
    feed = {"real": np.ones((1, 4), np.float32), "taken": np.array(True)}
    assert open_session(model).run(None, feed)[0].item() == 4 * 255 * 127
    assert with_unsigned_weights(model) is not model


def test_a_product_that_quantizes_its_own_activations():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13, "com.microsoft" : 1]>
        product (float[1, 4] x) => (float[1, 2] y)
        <int8[4, 2] w = {127, 1, 127, 2, 127, 3, 127, 4}, float[2] steps = {1, 2}>
        { y = com.microsoft.DynamicQuantizeMatMul(x, w, steps) }""")
    assert open_session(model).run(None, {"x": np.ones((1, 4), np.float32)})[0][0] == pytest.approx([508, 20])
    assert with_unsigned_weights(model) is not model
