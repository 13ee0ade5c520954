"""`dexgen compile`."""

import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pytest

from dexgen import flows
from dexgen.compiler.npu.binary import Binary
from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.npu import compiling
from dexgen.npu.shape import Memory

SMALL = ["--groups", "8", "--lanes", "16", "--sram-kib", "16"]
DESIGN = Design(shell="npu", groups=8, lanes=16, sram_kib=16)
AWKWARD = 'a"b\\n */ ??/\n#error é'


@pytest.fixture
def model(builder, tmp_path):
    b = builder((1, 3, "H", 9))
    y = b.qdq(b("Relu", b("Conv", b.qdq("x"), b.weights(12, 3, 3, 3))), 4.0)
    b("QuantizeLinear", b("Conv", y, b.weights(5, 12, 1, 1)), 0.3, np.int8(-7))
    b.nodes[-1].output[0] = AWKWARD
    onnx.save(b.model(AWKWARD), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_its_files_agree_with_its_report_and_names_stay_text(dexgen, model, tmp_path):
    out, memory = tmp_path / "my network", ["--memory-latency", "40", "--memory-bytes-per-clock", "2.5"]
    report = dexgen("compile", model, "-o", out, *SMALL, *memory, "--shape", "1x3x8x9", "--list", "--json").json
    binary = Binary.parse((out / "network.bin").read_bytes())
    assert (binary.memory, binary.clocks, report["host"]) == (Memory(2.5, 40), report["clocks"], [])
    assert report["macs"] == 6 * 7 * 12 * (27 + 5) and 0 < report["sram_bytes"] <= 16 * 1024
    for key in ("clocks", "external_bytes"):
        assert sum(layer[key] for layer in report["layers"]) == report[key] > 0
    assert sum(line[:6].strip().isdigit() for line in (out / "network.txt").open()) == report["commands"]

    flows.compile_network(model, out, DESIGN, shapes={"x": (1, 3, 5, 9)}, name="second")
    (out / "main.c").write_text(r"""#include <stdio.h>
        #include "network.h"
        #include "second.h"
        DEXGEN_EMBED(file, "network.bin");
        int main(void) {
            int shape[] = SECOND_OUTPUT_0_SHAPE;
            printf("%u %u %d %d %d %.4s ", NETWORK_CLOCKS, NETWORK_ARENA_BYTES, shape[2], NETWORK_OUTPUT_0_ZERO_POINT,
                   NETWORK_OUTPUT_0_SCALE == 0.3f, (const char *)file);
            return fputs(NETWORK_OUTPUT_0_NAME, stdout) < 0;
        }""")
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "-Iruntime", "main.c"], cwd=out, check=True)
    printed = subprocess.run([out / "a.out"], capture_output=True, check=True).stdout.decode()
    assert printed == f"{binary.clocks} {binary.arena_bytes} 3 -7 1 DXGN {AWKWARD}"


def test_a_folder_gives_the_same_file_as_its_options(dexgen, model, tmp_path):
    flows.generate(DESIGN, tmp_path / "npu")
    shown = dexgen("compile", model, "-o", tmp_path / "npu", "--design", tmp_path / "npu", "--shape", "1x3x8x9").stdout
    assert "utilisation %" in shown and "arena of" in shown
    assert (tmp_path / "npu/network.bin").read_bytes() == compiling.compiled_for(
        model, DESIGN, {"": (1, 3, 8, 9)}
    ).binary.content
    both = dexgen("compile", model, "-o", tmp_path / "out", "--design", tmp_path / "npu", *SMALL, status=2)
    assert "--design gives all" in both.stderr


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("give it with --shape", {"shapes": None}),
        ("is not an NPU", {"design": Design()}),
        ("name must be a letter", {"name": "../x"}),
        ("other than dexgen's own", {"name": "dexgen"}),
        ("memory_bytes_per_clock must be", {"memory": Memory(0)}),
        ("memory_latency must be", {"memory": Memory(4, -1)}),
    ],
)
def test_bad_input_writes_nothing(model, tmp_path, cause, options):
    with pytest.raises(BadInput, match=cause):
        flows.compile_network(model, tmp_path / "out", **{"design": DESIGN, "shapes": {"": (1, 3, 8, 9)}, **options})
    assert not (tmp_path / "out").exists()


def test_too_little_sram_says_how_much_is_enough(dexgen, builder, tmp_path):
    b = builder((1, 8, 60, 60))
    onnx.save(b.model(b.qdq(b("MaxPool", b.qdq("x"), kernel_shape=[59, 59]))), model := tmp_path / "model.onnx")
    message = dexgen("compile", model, "-o", tmp_path / "out", *SMALL, status=2).stderr
    needed = int(message.partition(" needs ")[2].partition(" KiB of SRAM")[0])
    assert flows.compile_network(model, tmp_path / "out", DESIGN.replace(sram_kib=needed))["sram_bytes"] > 16 * 1024


def test_commands_that_lack_a_wait_are_not_written(model, tmp_path, monkeypatch):
    good = compiling.compiled_for(model, DESIGN, {"": (1, 3, 8, 9)})
    good.schedule.programs[0].computes["after_loads"] = 0
    monkeypatch.setattr(compiling, "compiled_for", lambda *_: replace(good))
    with pytest.raises(CheckFailed):
        flows.compile_network(model, tmp_path / "out", DESIGN)
    assert not (tmp_path / "out").exists()
