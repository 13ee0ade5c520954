"""Products in their less usual forms, other dialects of ONNX, and what is left to the host."""

import json

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper

from dexgen.compiler.frontends.onnx.reading import read_model
from dexgen.compiler.frontends.onnx.runtime import open_session
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.inference import infer
from dexgen.flows.network.mapping import map_network
from dexgen.flows.network.network import Network


def by_channel(b, shape, axis):
    scales = 2 ** -np.float32(6 + np.arange(shape[axis]) % 3)
    return b("DequantizeLinear", b.levels(*shape), scales, np.zeros(shape[axis], np.int8), axis=axis)


@settings(max_examples=40)
@given(st.data())
def test_transposed_convolution(builder, data):
    rank, groups = data.draw(st.integers(1, 2)), data.draw(st.integers(1, 2))
    kernel, strides, dilations = (data.draw(st.lists(st.integers(1, 3), min_size=rank, max_size=rank)) for _ in "ksd")
    extra = [data.draw(st.integers(0, stride - 1)) for stride in strides]
    pads = {"pads": data.draw(st.lists(st.integers(0, 2), min_size=2 * rank, max_size=2 * rank))}
    padding = data.draw(st.sampled_from([pads, pads, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}]))
    assume("pads" in padding or all(k >= s for k, s in zip(kernel, strides, strict=True)))
    b = builder(["N", 2 * groups, *range(5, 5 + rank)])
    operands = b.qdq("x", 1.0, 9), by_channel(b, (2 * groups, 3, *kernel), 1), b.levels(3 * groups).astype("f")
    shape = {"strides": strides, "dilations": dilations, "output_padding": extra, "group": groups}
    network, run = b.check(b.qdq(b("Relu", b("ConvTranspose", *operands, **shape, **padding)), 4.0), batch=2)
    assert 3 * map_network(network, Design()).total("macs") == run.total.macs
    assert run.host_macs == 0


def test_an_upsampling_convolution_multiplies_no_inserted_zeros(builder):
    b = builder([1, 4, 5, 5])
    _, run = b.check(b("ConvTranspose", b.qdq("x"), b.weights(4, 3, 2, 2), strides=[2, 2], output_shape=[10, 10]))
    assert run.total.macs == 25 * 4 * 3 * 4


@pytest.mark.parametrize(
    ("w", "x"), [((6, 5), (2, 5, 3)), ((6, 5), (5,)), ((5,), (2, 5, 3)), ((2, 6, 5), (5, 3)), ((2, 6, 5), (4, 2, 5, 3))]
)
def test_weights_on_the_left(builder, w, x):
    b = builder(x)
    y = b("MatMul", by_channel(b, w, len(w) - 2) if len(w) > 1 else b.weights(*w), b.qdq("x", 1.0, -7))
    b.check(b.qdq(b("Add", y, b.levels(*w[-2:-1], *[1] * (len(x) > 1)).astype("f")), 4.0))


@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm_with_weights_on_the_left(builder, trans_a, trans_b):
    b = builder([4, 4])
    w, bias = by_channel(b, (4, 4), trans_a), b.levels(4, 1).astype("f")
    b.check(b("Gemm", w, b.qdq("x"), bias, transA=trans_a, transB=trans_b))


@pytest.mark.parametrize(
    ("equation", "x", "w"),
    [
        ("bsd,dhk->bhsk", (2, 3, 5), (5, 2, 4)),
        ("...d,ed", (2, 3, 5), (4, 5)),
        ("bhsk,hkd->bsd", (2, 3, 2, 5), (3, 5, 4)),
        ("bgi, gio -> bgo", (2, 3, 5), (3, 5, 4)),
    ],
)
@pytest.mark.parametrize("left", [False, True])
def test_einsum(builder, equation, x, w, left):
    b = builder(x)
    operands = [b.qdq("x", 1.0, 3), b.weights(*w)]
    if left:
        terms, *result = equation.partition("->")
        equation, operands = ",".join(terms.split(",")[::-1]) + "".join(result), operands[::-1]
    y = b("Add", b("Einsum", *operands, equation=equation), b.levels(4).astype("f"))
    network, run = b.check(b.qdq(b("Relu", y), 4.0))
    assert network.layers[0].mode == "relu" and run.host_macs == 0


def test_a_quantized_convolution_with_its_channels_last(builder):
    b = builder(["N", 3, 3, 3], np.uint8)
    operands = "x", 0.5, np.uint8(7), b.levels(2, 3, 2, 1) // 2, 2.0**-6, np.int8(0), 2.0, np.uint8(100)
    b.check(b("QLinearConv", *operands, domain="com.microsoft", channels_last=1))


def test_a_layer_behind_pooling_and_reshaping_of_rounded_values(builder):
    b = builder(["N", 3, 4, 4])
    y = b("Flatten", b("MaxPool", b.qdq("x", 1.0, 5), kernel_shape=[2, 2], strides=[2, 2]))
    b.check(b("Gemm", y, b.weights(12, 5)))


def test_a_layer_is_rounded_before_pooling_if_the_file_rounds_after(builder):
    b = builder(["N", 3, 4, 4])
    y = b("MaxPool", b("Relu", b("Conv", b.qdq("x"), b.weights(2, 3, 1, 1))), kernel_shape=[2, 2])
    network, _ = b.check(b.qdq(y, 2.0))
    assert network.layers[0].operands.output.dtype == np.int8


def body(nodes, inputs=(), outputs=("out",)):
    kinds = {"trip": TensorProto.INT64, "go": TensorProto.BOOL, "on": TensorProto.BOOL}
    values = [
        [helper.make_tensor_value_info(n, kinds.get(n, 1), [] if n in kinds else None) for n in names]
        for names in (inputs, outputs)
    ]
    return helper.make_graph(nodes, "body", *values)


def branch(b, x):
    taken = body([helper.make_node("MatMul", [x, b.constant(np.ones((8, 3), "f"))], ["out"])])
    other = body([helper.make_node("MatMul", [x, b.constant(np.ones((8, 9), "f"))], ["out"])])
    return b("If", np.array(True), then_branch=taken, else_branch=other)


def loop(b, x):
    product = helper.make_node("MatMul", ["state", b.constant(np.eye(8, dtype="f"))], ["out"])
    nodes = [product, helper.make_node("Identity", ["go"], ["on"])]
    return b("Loop", np.int64(5), np.array(True), x, body=body(nodes, ("trip", "go", "state"), ("on", "out")))


HOST_MACS = {
    "lstm": (10 * 64 * 24, lambda b, x: b("LSTM", x, *(np.ones((1, 64, n), "f") for n in (8, 16)), hidden_size=16)),
    "two activations": (
        800,
        lambda b, x: b("MatMul", b("Transpose", x, perm=[1, 0, 2]), b("Transpose", x, perm=[1, 2, 0])),
    ),
    "einsum": (800, lambda b, x: b("Einsum", x, x, equation="ibd,jbd->bij")),
    "float convolution": (10 * 2 * 6 * 3, lambda b, x: b("Conv", x, np.ones((2, 1, 3), "f"))),
    "if": (10 * 8 * 3, branch),
    "loop": (5 * 10 * 64, loop),
}


@pytest.mark.parametrize("case", HOST_MACS)
def test_products_on_the_host_are_counted(builder, case):
    macs, make = HOST_MACS[case]
    b = builder([10, 1, 8])
    network, run = b.check(make(b, b("MatMul", b.qdq("x"), b.weights(8, 8))))
    assert run.host_macs == map_network(network, Design()).host_macs == macs


def test_the_totals_show_utilisation_and_the_hosts_share(dexgen, builder, tmp_path):
    b = builder([64, 15])
    y = b("MatMul", b.qdq("x"), b.weights(15, 15))
    onnx.save(b.model(b("Gemm", y, y, transB=1)), tmp_path / "m.onnx")
    assert "61,440 MACs left to the host, 81.0% of all" in dexgen("map", tmp_path / "m.onnx").stdout
    full, half = (map_network(tmp_path / "m.onnx", Design(groups=3, lanes=n)).utilisation for n in (5, 10))
    assert 0.9 < full <= 1 and half == pytest.approx(full / 2, rel=0.15)
    assert infer(tmp_path / "m.onnx", b.input(), Design(groups=3, lanes=5)).as_dict()["utilisation"] == full


@pytest.mark.parametrize("engine", ["dex", "stream", "parallel"])
def test_map_gives_the_shells_clocks(builder, engine):
    b = builder([1, 4, 9, 9])
    w = b("DequantizeLinear", b.levels(5, 4, 3, 3).clip(-127), 2.0**-7, np.int8(0))
    network = Network(b.model(b.qdq(b("Conv", b.qdq("x", dtype=np.uint8), w, pads=[1] * 4), 8.0)))
    x, design = np.abs(b.input()) + 127, Design(engine, shell="axi")
    clocks = map_network(network, design).total("clocks")
    assert clocks == infer(network, x, design).total.clocks > map_network(network, design.core).total("clocks")


def test_fused_operators_are_undone(builder, tmp_path):
    b = builder([1, 3, 6, 6])

    def fused(operator, x, *shapes, **attributes):
        weights = (b.rng.normal(size=shape).astype("f") for shape in shapes)
        return b(operator, x, *weights, domain="com.microsoft", **attributes)

    y = fused("FusedConv", "x", (4, 3, 3, 3), (4,), activation="Clip", activation_params=[0.0, 6.0])
    y = fused("FusedConv", y, (4, 4, 1, 1), (4,), (1, 4, 4, 4), activation="Relu")
    y = fused("FusedMatMul", y, (5, 4), alpha=0.5, transA=1, transB=1)
    y = fused("FusedGemm", b("Flatten", y), (80, 7), (7,), activation="LeakyRelu", activation_alpha=0.3)
    onnx.save(model := b.model(y), tmp_path / "m.onnx")
    outputs = [
        open_session(m).run(None, {"x": np.ones(b.shape, "f")}) for m in (model, read_model(tmp_path / "m.onnx"))
    ]
    np.testing.assert_allclose(*outputs, rtol=1e-4)
    assert [layer.mode for layer in Network(model).layers] == ["relu", "linear", "linear", "linear"]


def test_a_fused_dynamic_product_runs_on_the_engine(builder):
    b = builder([1, 8])
    y = b("DynamicQuantizeMatMul", "x", b.levels(8, 3) // 2, 0.25, "", np.ones(3, "f"), domain="com.microsoft")
    x = b.input()
    run = infer(Network(b.model(y)), x, Design())
    np.testing.assert_allclose(run.outputs[y], open_session(b.model(y)).run(None, {"x": x})[0], rtol=1e-5)
    assert (run.total.macs, run.host_macs) == (24, 0)


def test_a_float_model_with_dilated_same_padding_runs(builder):
    outputs = []
    for padding in ({"auto_pad": "SAME_UPPER"}, {"pads": [1, 3, 2, 3]}):
        b = builder([1, 3, 10, 9])
        y = b("Conv", "x", b.levels(4, 3, 3, 3).astype("f"), dilations=[2, 3], strides=[2, 1], **padding)
        outputs.append(Network(b.model(y)).exact_outputs({"x": b.input()})[y])
    np.testing.assert_array_equal(*outputs)


def test_qonnx_is_imported_or_refused(builder):
    b = builder([1, 8], opset=11)

    def quant(x, scale, bits, **attributes):
        return b("Quant", x, scale, 0.0, bits, domain="qonnx.custom_op.general", signed=1, **attributes)

    def model(y):
        built = b.model(y)
        built.opset_import.append(helper.make_opsetid("qonnx.custom_op.general", 1))
        return built

    x, w, scales = b.input() / 8, b.levels(8, 3).astype("f"), np.float32([[8, 16, 32]])
    product = b("MatMul", quant("x", 2.0, 4.0, narrow=0), quant(w, scales, 3.0, narrow=1))
    y = b("Add", product, quant(np.float32([17, -900, 4000]), 64.0, 16.0, narrow=0))
    run = infer(Network(model(y)), x, Design())
    expected = 2 * np.rint(x / 2).clip(-8, 7) @ (scales * np.rint(w / scales).clip(-3, 3)) + [0, -896, 3968]
    assert run.outputs[y].tolist() == expected.tolist() and run.total.macs == 24
    with pytest.raises(BadInput, match=r"QONNX Quant .* `dexgen quantize`"):
        Network(model(quant(y, 1.0, 1.0, narrow=0)))


@pytest.mark.parametrize(("given", "wanted"), [(np.float32, np.float16), (np.float16, np.float32)])
def test_dequantize_gives_its_output_dtype(builder, given, wanted):
    b, code = builder([1, 4], given, opset=23), helper.np_dtype_to_tensor_dtype(np.dtype(wanted))
    w, x = b.levels(4, 3) // 16, b.input() // 16
    real = b("DequantizeLinear", b("QuantizeLinear", "x", given(1), np.int8(0)), given(1), output_dtype=code)
    y = b("Mul", b("MatMul", real, b("DequantizeLinear", w, given(1), output_dtype=code)), wanted(2))
    other = b("Neg", real)
    outputs = infer(Network(b.model(y, other)), x, Design()).outputs
    np.testing.assert_array_equal(outputs[y], (2 * x @ w).astype(wanted), strict=True)
    np.testing.assert_array_equal(outputs[other], -x.astype(wanted), strict=True)


def test_sign_is_refused_behind_a_clip_that_hides_it(builder):
    b = builder([1, 4])
    y = b.qdq(b("Clip", b("MatMul", b.qdq("x"), b.weights(4, 3)), 1.0, 6.0), 0.125)
    with pytest.raises(BadInput, match="clipped"):
        Network(b.model(y), sign=[y])


def classifier(builder, scale, zero, stated=None):
    b = builder(["N", 400])
    model = b.model(b("MatMul", b.qdq(b("Neg", "x") if stated else "x", scale, zero), b.weights(400, 2)))
    if stated:
        model.metadata_props.add(key="input_ranges", value=json.dumps({"x": stated}))
    return Network(model)


RNG = np.random.default_rng(0)
DIGITS = RNG.integers(0, 256, (3, 400)) * (RNG.random((3, 400)) < 0.2)
HOT_PIXEL = np.where(np.arange(400) == 7, 90, DIGITS / 255)


@pytest.mark.parametrize(
    ("coding", "x", "ranges"),
    [
        ((1 / 255, -128), DIGITS.astype(np.uint8), "0 to 25.*for 0 to 1:"),
        ((1 / 255, -128), np.vstack([DIGITS / 255, DIGITS[:1]]), "0 to 25.*for 0 to 1:"),
        ((1.0, -128), DIGITS / 255, "0 to .*for 0 to 255"),
        ((2.0, 0), DIGITS / 255, "for -256 to 254"),
        ((1.0, -128), RNG.normal(size=(2, 400)), "from -.*for 0 to 255"),
        ((1.0, 0, [0, 1]), DIGITS, "for 0 to 1:"),
    ],
)
def test_input_on_another_scale_is_refused_with_both_ranges(builder, coding, x, ranges):
    with pytest.raises(BadInput, match=ranges):
        infer(classifier(builder, *coding), x, Design())


@pytest.mark.parametrize(
    ("scale", "x"),
    [(1.0, 0 * DIGITS), (1.0, DIGITS // 200), (1.0, DIGITS / 60), (1 / 255, HOT_PIXEL), (1 / 255, DIGITS / 100)],
    ids=["blank", "nearly black", "dark and resampled", "a hot pixel", "bright"],
)
def test_unusual_but_honest_input_runs(builder, scale, x):
    assert infer(classifier(builder, scale, -128), x, Design()).samples == 3
