"""The board example, driven bit by bit at its serial pins in simulation."""

import importlib
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dexgen.errors import CheckFailed
from dexgen.shell.registers import BY_NAME
from dexgen.shell.shape import Shape
from dexgen.verify.job import Job
from dexgen.verify.shell.backend import ShellBackend
from dexgen.verify.shell.device import BusDevice

BIT_CLOCKS = 4


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples" / "ulx3s")
        host = importlib.import_module("host")
    design = host.DESIGN.replace(groups=2, lanes=36, buffer_kib=8)
    return SimpleNamespace(host=host, design=design, top=host.board_top(design, BIT_CLOCKS))


@pytest.fixture
def port(example):
    with example.host.SimulatedPort(example.top, BIT_CLOCKS) as simulated:
        yield simulated


def test_packets_longer_than_the_queue_and_results_that_hold_it_up(example, port):
    rng = np.random.default_rng(0)
    job = Job(rng.integers(0, 256, (40, 72), np.uint8), rng.integers(-127, 128, (60, 72), np.int8), np.arange(60))
    board = ShellBackend(example.design, BusDevice(example.host.SerialBus(port), Shape.of(example.design).identity))
    assert len(board.schedule(job).transfers()[0].weights) > 8 * 512
    assert np.array_equal(board.run(job).value, job.accumulators())


def test_a_break_recovers_from_half_a_frame(example, port):
    bus, size = example.host.SerialBus(port), BY_NAME["SIZE"].offset
    bus.write(size, 0x00FF8001)
    assert bus.read(size) == 0x00FF8001
    port.write(struct.pack("<I", 0))
    with pytest.raises(CheckFailed, match="the board does not answer"):
        bus.read(size)
    assert example.host.SerialBus(port).read(size) == 0


def test_a_board_with_another_design_is_refused(example, port):
    with pytest.raises(CheckFailed, match="identity"):
        BusDevice(example.host.SerialBus(port), Shape.of(example.host.DESIGN).identity)


def test_an_mnist_digit(example, port, data):
    with np.load(data / "mnist.npz") as mnist:
        pixels, label = mnist["x_test"][0], mnist["y_test"][0]
    assert example.host.classify(data / "models/mnist12-int8.onnx", pixels, port, example.design).argmax() == label
