"""Networks with every kind of edge, an NPU made of the command simulator, and the C runtime as a Python object."""

import ctypes
import functools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_builder import Builder

from dexgen.design import Design
from dexgen.flows.network.network import Network
from dexgen.flows.npu.compiling import compiled_for
from dexgen.npu.commands import Program
from dexgen.npu.design import npu_of
from dexgen.npu.registers import IDENTITY, REGISTERS, Control, Status
from dexgen.npu.shape import Memory
from dexgen.runtime.sources import c_sources
from dexgen.verify.npu.simulator import simulate

HERE = Path(__file__).parent
DESIGN = Design(shell="npu", groups=8, lanes=16, sram_kib=16)
NAMES = {register.address: name for name, register in REGISTERS.items()}


def edges(b):
    """Each conversion, from tensors that the NPU keeps in another order than the model."""
    x = b.qdq("x", 0.7, 3)
    y = b.qdq(b("Conv", x, b.weights(5, 3, 3, 3), pads=[1] * 4), 4.0, 120, np.uint8)
    sums = b("Conv", y, b("DequantizeLinear", b.levels(4, 5, 1, 1), np.float32([1e-4, 3e-4, 2e-3, 1e-5]), axis=0))
    shares = b("QuantizeLinear", b("Softmax", sums, axis=1), 1 / 256, np.int8(-128))
    turned = b("Transpose", b("Softmax", y, axis=-1), perm=[0, 3, 1, 2])
    flat = b("Reshape", shares, np.array([1, -1]))
    rescaled = b("QuantizeLinear", b("DequantizeLinear", flat, 1 / 256, np.int8(-128)), 0.003, np.uint8(9))
    return y, sums, shares, turned, rescaled, b("ArgMax", sums, axis=1, keepdims=0), b("ArgMax", y, axis=2)


def split(b):
    """A node that only onnxruntime knows lies between two layers, and another after them."""
    y = b.qdq(b("Conv", b.qdq("x", 0.5), b.weights(4, 3, 1, 1)), 2.0)
    z = b("Conv", b.qdq(b("LpNormalization", y, axis=1), 2.0**-7), b.weights(2, 4, 3, 3))
    return y, b("Softmax", b("LpNormalization", z, axis=2), axis=1)


class Case:
    def __init__(self, outputs):
        b = Builder((1, 3, 6, 7))
        self.network = Network(b.model(*outputs(b)))
        self.compiled = compiled_for(self.network, DESIGN, memory=Memory(8, 10))
        self.binary = self.compiled.binary
        self.x = b.rng.normal(0, 40, b.shape).astype(np.float32)
        self.x.flat[:8] = 0.35, -0.35, 1.05, 1.75, 1e30, -1e30, 1e-40, -0.0  # Ties, and the ends of the range.
        self.expected = self.network.graph.run({"x": self.x})

    def check(self, outputs):
        assert list(outputs) == list(self.expected)
        for name, array in self.expected.items():
            np.testing.assert_array_equal(outputs[name], array, strict=True, err_msg=name)


@pytest.fixture(scope="session")
def case():
    return functools.cache(lambda name: Case({"edges": edges, "split": split}[name]))


class SimulatedPlatform:
    """An NPU behind a cache that moves nothing by itself, so any missing `clean` or `invalidate` gives wrong results.

    A program ends at the third look at the status, unless `fault` says otherwise.
    """

    address = 0x8000_0000

    def __init__(self):
        spare = np.zeros((1 << 20) + 128, np.uint8)
        self.memory = spare[-spare.ctypes.data % 128 :][: 1 << 20]
        self.behind = np.full_like(self.memory, 0x5A)
        self.npu, self.fault, self.looks = npu_of(DESIGN), None, 0
        self.registers = dict.fromkeys(REGISTERS, 0) | {"identity": IDENTITY, "design": self.npu.digest}

    @property
    def irq(self):
        return self.registers["interrupt"] and self.registers["status"] & (Status.DONE | Status.ERROR)

    def read(self, offset):
        if NAMES[offset] == "status" and self.registers["status"] == Status.BUSY:
            self.looks += 1
            self.registers["clocks"] += 0 if self.fault == "dead" else 100
            if self.looks == 3 and not self.fault:
                self.finish()
        return int(self.registers[NAMES[offset]])

    def write(self, offset, value):
        if NAMES[offset] != "control":
            self.registers[NAMES[offset]] = value
        elif value == Control.START:
            self.looks = 0
            self.registers |= {"status": Status.BUSY, "clocks": 0}
        elif self.fault != "stuck" and (value == Control.RESET or self.registers["status"] != Status.BUSY):
            self.registers |= {"status": 0, "error": 0}

    def finish(self):
        own = self.registers
        network, arena = (
            self.behind[own[f"{name}_address"] - self.address :][: own[f"{name}_size"]] for name in ("network", "arena")
        )
        program = Program.decode(network[own["program"] :].tobytes(), own["computes"], own["loads"], own["stores"])
        run = simulate(program, self.npu, network.tobytes(), arena.tobytes())
        arena[:] = np.frombuffer(run.arena, np.uint8)
        own |= {"status": Status.ERROR if run.error else Status.DONE, "error": run.error}

    def clean(self, start, size):
        self.behind[start : start + size] = self.memory[start : start + size]

    def invalidate(self, start, size):
        self.memory[start : start + size] = self.behind[start : start + size]

    def wait(self):
        pass


@pytest.fixture
def platform():
    return SimulatedPlatform()


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles the runtime and some more files, with every warning an error."""

    def compiled(compiler, *arguments):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        folder = tmp_path_factory.mktemp("runtime")
        for name, text in c_sources().items():
            (folder / name).write_text(text)
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wcast-qual", "-Werror"]
        command = [compiler, *strict, "-I.", *(name for name in c_sources() if name.endswith(".c")), *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return folder

    return compiled


@pytest.fixture(scope="session")
def library(build):
    folder = build("gcc", "-O2", "-shared", "-fPIC", HERE / "callbacks.c", "-o", "runtime.so")
    return ctypes.CDLL(folder / "runtime.so")
