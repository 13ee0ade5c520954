"""The RISC-V system's own parts. Booting it takes a build by Verilator, which the manual and the benchmarks do."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from litex.soc.interconnect import axi
from migen import Memory, run_simulation

from dexgen.errors import BadInput

EXAMPLE = Path(__file__).parents[2] / "examples" / "soc"


@pytest.fixture
def system(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("system")


def send(channel, beats):
    for beat in beats:
        yield [channel.valid.eq(1), *(getattr(channel, name).eq(value) for name, value in beat.items())]
        yield
        while not (yield channel.ready):
            yield
    yield channel.valid.eq(0)


def take(channel, names, count, rng, taken):
    for _ in range(8 * count + 100):
        yield channel.ready.eq(int(rng.random() < 0.4))
        yield
        if (yield channel.valid) and (yield channel.ready):
            taken.append((yield [getattr(channel, name) for name in names]))


def test_the_shared_memory_serves_reads_and_writes_at_once_under_back_pressure(system):
    rng, memory, bus = np.random.default_rng(0), Memory(32, 64, list(range(100, 164))), axi.AXIInterface(32, 32)
    port = system.AxiPort(memory, bus)
    port.specials += memory

    def bursts(*spans):
        return [{"addr": 4 * at, "len": n - 1, "size": 2, "burst": 1, "id": at % 2} for at, n in spans]

    writes, reads, responses, answers = [(32, 3), (41, 1), (42, 1)], [(0, 9), (21, 1), (4, 6)], [], []
    beats = [{"data": 0xAABBCCDD, "strb": 0b0110, "last": i == n - 1} for _, n in writes for i in range(n)]
    before, after = ([(at, n, i) for at, n in own for i in range(n)] for own in (reads, writes))

    def reading():
        yield from send(bus.ar, bursts(*reads))
        while len(responses) < len(writes):
            yield
        yield from send(bus.ar, bursts(*writes))

    sending = send(bus.aw, bursts(*writes)), send(bus.w, beats), reading()
    taking = take(bus.b, ["id"], 3, rng, responses), take(bus.r, ["data", "id", "last"], 21, rng, answers)
    run_simulation(port, [*sending, *taking])
    assert responses == [[0], [1], [0]]
    assert answers == [
        [written | 100 + at + i, at % 2, i == n - 1]
        for written, own in ((0, before), (0xBBCC00, after))
        for at, n, i in own
    ]


def test_the_ulx3s_places_every_port_and_holds_its_image(system):
    files = importlib.import_module("ulx3s").board_system(None, 1 << 16, 50_000_000, b"\1\2\3\4").verilog("soc")
    ports = re.findall(r"^ +(?:input|output) +\w+ +(\w+)", files["soc.v"], re.M)
    assert sorted(ports) == sorted(re.findall(r'LOCATE COMP "(\w+)"', (EXAMPLE / "ulx3s.lpf").read_text()))
    assert "EHXPLLL" in files["soc.v"]
    assert files[f"soc_{system.MEMORY_NAME}.init"].split() == ["04030201"]


@pytest.mark.usefixtures("system")
def test_the_ulx3s_refuses_a_clock_that_its_pll_cannot_make(tmp_path):
    with pytest.raises(BadInput, match=r"mhz must be one of 25, 30, .*, not 51"):
        importlib.import_module("ulx3s").build(tmp_path / "m.onnx", tmp_path / "x.npy", tmp_path, mhz=51)
