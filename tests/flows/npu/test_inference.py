"""`infer` and `map` on an NPU."""

import numpy as np
import onnx
import pytest

from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows import infer, map_network
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.npu.devices import open_device
from dexgen.npu.design import design_of, npu_of
from dexgen.npu.registers import Error
from dexgen.npu.shape import Memory
from dexgen.verify.npu.device import Entry
from dexgen.verify.npu.model import ModelDevice

DESIGN = Design(shell="npu", groups=8, lanes=16, sram_kib=16)
FLAGS = ("--shell", "npu", "--groups", 8, "--lanes", 16, "--sram-kib", 16)


@pytest.fixture(scope="module")
def split(builder):
    """Two convolutions with a float MatMul between them, which only the host can run, and three samples."""
    b = builder(("N", 3, 6, 6))
    first = b.qdq(b("Relu", b("Conv", b.qdq("x", 0.02), b.weights(10, 3, 3, 3), pads=[1] * 4)), 0.05)
    between = b.qdq(b("Sin", b("MatMul", first, b("Transpose", b("Cos", first), perm=[0, 1, 3, 2]))), 0.01)
    model = b.model(b.qdq(b("Conv", between, b.weights(4, 10, 1, 1)), 0.05))
    return model, np.random.default_rng(0).standard_normal((3, 3, 6, 6)).astype(np.float32)


def test_the_model_and_the_rtl_give_the_reference_and_the_same_counters(split):
    network, x = Network(split[0]), split[1]
    (name,) = network.outputs
    expected = np.concatenate([network.exact_outputs({"x": x[i : i + 1]})[name] for i in range(3)])
    model, rtl = (infer(network, x, DESIGN, backend=on, memory=Memory(6, 40)) for on in ("model", "rtl"))
    assert len(np.unique(expected)) > 20
    assert np.array_equal(model.outputs[name], expected) and np.array_equal(rtl.outputs[name], expected)
    assert model.as_dict() == rtl.as_dict()
    assert {"MatMul", "Sin"} <= {node.operator for node in rtl.host}
    assert rtl.host_macs == 3 * 10 * 6**3
    assert rtl.total.clocks == sum(
        infer(network, x[i : i + 1], open_device("model", DESIGN, Memory(6, 40))).total.clocks for i in range(3)
    )


def test_the_commands_report_layers_that_add_up_and_a_timeline(dexgen, split, tmp_path):
    onnx.save(split[0], model := tmp_path / "m.onnx")
    np.save(x := tmp_path / "x.npy", split[1])
    report = dexgen("infer", model, x, "-o", tmp_path / "y.npz", *FLAGS, "--memory-latency", 50, "--json").json
    assert [array.shape for array in np.load(tmp_path / "y.npz").values()] == [(3, 4, 6, 6)]
    assert report["macs"] == 3 * 36 * (10 * 27 + 4 * 10)
    assert report["utilisation"] == report["macs"] / (16 * report["clocks"])
    for name in ("clocks", "external_bytes", "macs", "stall_transfers"):
        assert sum(layer[name] for layer in report["layers"]) == report[name] > 0
    timeline = report["timeline"]
    assert timeline["clocks"] <= report["most_clocks"] <= report["clocks_bound"]
    assert {layer for _, _, layer in timeline["computes"]} == set(range(len(report["layers"])))
    assert timeline["stores"][-1][1] == timeline["clocks"] - 2
    assert max(size for _, size in timeline["sram_in_use"]) == report["sram_bytes"]
    mapped = map_network(model, DESIGN, memory=Memory(latency=50)).as_dict()
    assert (mapped["macs"], mapped["external_bytes"]) == (report["macs"] / 3, report["external_bytes"] / 3)
    assert mapped["full_cycles"] > report["cycles"] / 3
    assert "The host runs some nodes" in dexgen("map", model, *FLAGS).stdout


@pytest.mark.parametrize(
    ("design", "options", "words"),
    [
        (DESIGN, {"batch": 2}, "one whole sample at a time"),
        (DESIGN, {"backend": "rtll"}, "backend"),
        (DESIGN, {"memory": Memory(0)}, "memory_bytes_per_clock"),
        (Design(), {"memory": Memory()}, "only an NPU has external memory"),
    ],
)
def test_options_that_do_not_suit_are_refused(split, design, options, words):
    with pytest.raises(BadInput, match=words):
        infer(Network(split[0]), split[1], design, **options)


def test_an_error_of_the_npu_is_reported(split):
    class Damaged(ModelDevice):
        def run(self, network, entry, arena):
            return super().run(network, entry._replace(loads=entry.loads + 1, stores=entry.stores - 1), arena)

    with pytest.raises(CheckFailed, match="the NPU stopped with the error COMMAND"):
        infer(Network(split[0]), split[1], Damaged(npu_of(DESIGN), Memory()))
    device = open_device("model", DESIGN)
    errors = [device.run(bytes(256), Entry(offset, 1, 0, 0), b"").error for offset in (64, 256, 128)]
    assert errors == [Error.ALIGNMENT, Error.REGION, Error.COMMAND]


@pytest.mark.parametrize("design", [DESIGN, Design("parallel", shell="npu", policies="none", bus=64)])
def test_a_design_is_found_from_its_constants(design):
    assert design_of(npu_of(design)) == design


@pytest.mark.parametrize("name", ["anomaly", "keywords", "resnet8", "wake-words"])
def test_public_networks_are_exact_at_two_sizes(data, name):
    network = load_network(data / "suite" / f"{name}.tflite")
    (port,), (output,) = network.ports, network.outputs
    x = np.random.default_rng(0).integers(-128, 128, [size or 1 for size in port.shape]).astype(port.dtype)
    for design in (DESIGN, Design(shell="npu")):
        run = infer(network, x, design)
        assert np.array_equal(run.outputs[output], network.exact_outputs({port.name: x})[output])
        assert not run.host
