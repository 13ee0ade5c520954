"""The C++ memory, with Python in the NPU's place: its timing is as documented, and it finds each breach."""

import numpy as np
import pytest

from dexgen.hdl.axi import Axi4, AxiLite
from dexgen.ports import Port
from dexgen.verify.npu.library import Players
from dexgen.verify.npu.script import Code, Script

BUSES = {"m_axi_": Axi4(32, 128), "s_axil_": AxiLite(8)}
PORTS = [Port("rst", 1, False), Port("irq", 1, True)]
PORTS += [Port(prefix + member.name, member.width, False) for prefix, bus in BUSES.items() for member in bus.members]
NETWORK, ARENA, CONTENT = 0x1000, 0x4000, bytes(range(256)) * 32
READ = {"arvalid": 1, "araddr": NETWORK, "arsize": 4, "arburst": 1}
WRITE = {"awvalid": 1, "awaddr": ARENA, "awsize": 4, "awburst": 1, "wvalid": 1, "wstrb": 0xFFFF, "wlast": 1}


def played(outputs, *settings, clocks=400):
    """The pins at each clock after reset, and the recording. `outputs(clock)` gives the NPU's that are not low."""
    script, seen = Script(), []
    script.map(NETWORK, CONTENT, writable=False)
    script.map(ARENA, bytes(4000), writable=True)
    for setting in ((Code.TIMING, 50, 12, 1), *settings, (Code.WAIT, clocks)):
        script.add(*setting)
    players = Players(PORTS, [script])
    for clock in range(-2, clocks + 1):
        for name, value in {
            "arvalid": 0,
            "awvalid": 0,
            "wvalid": 0,
            "rready": 1,
            "bready": 1,
            **outputs(clock),
        }.items():
            players.pins[f"m_axi_{name}"] = value
        players.step()
        seen.append(players.pins.copy())
    return np.concatenate(seen[2:-1]), players.close()[0]


def when(pins, name):
    return np.flatnonzero(pins[f"m_axi_{name}"]).tolist()


def test_reads_come_after_the_latency_at_the_bandwidth():
    pins, recording = played(lambda clock: READ | {"arlen": 59} if clock in (5, 6) else {})
    beats = when(pins, "rvalid")
    assert (beats[0], len(beats), recording.breach) == (55, 120, "")
    assert beats[-1] - beats[0] == pytest.approx(120 * 16 / 12, abs=3)
    assert pins["m_axi_rdata"][beats].tobytes() == CONTENT[:960] * 2
    assert pins["m_axi_rlast"][beats].nonzero()[0].tolist() == [59, 119]


def test_a_write_shows_with_its_response_and_only_under_its_strobes():
    def outputs(clock):
        return {5: WRITE | {"wdata": 0x01020304, "wstrb": 0b110}, 29: READ | {"araddr": ARENA}}.get(clock, {})

    pins, recording = played(outputs)
    assert when(pins, "bvalid") == [30]
    assert not pins["m_axi_rdata"][when(pins, "rvalid")].any()
    assert recording.contents[len(CONTENT) :][:5].tolist() == [0, 3, 2, 0, 0]


def test_reads_and_writes_share_the_bandwidth():
    pins, _ = played(lambda clock: WRITE | READ | {"arvalid": int(clock >= 0)} if clock >= 0 else {})
    assert [np.count_nonzero(pins[f"m_axi_{name}"][100:300]) for name in ("rvalid", "wready")] == [75, 75]


def test_a_bad_address_is_answered_with_an_error():
    faults = Code.FAULTS, NETWORK + 17, ARENA + 2
    pins, _ = played(lambda clock: READ | WRITE | {"arlen": 2} if clock == 5 else {}, faults)
    assert pins["m_axi_rresp"][when(pins, "rvalid")].ravel().tolist() == [0, 3, 0]
    assert pins["m_axi_bresp"][when(pins, "bvalid")].ravel().tolist() == [2]


@pytest.mark.parametrize(
    ("beat", "breach"),
    [
        (READ | {"araddr": NETWORK + 4080, "arlen": 1}, "4 KiB boundary"),
        (READ | {"araddr": NETWORK - 16}, "outside both regions"),
        (READ | {"arburst": 0}, "not incrementing"),
        (WRITE | {"awaddr": NETWORK}, "outside the arena"),
        (WRITE | {"awaddr": ARENA + 4000}, "outside the arena"),
        (WRITE | {"awaddr": ARENA + 1}, "below its burst"),
        (WRITE | {"awlen": 1}, "wlast"),
        (WRITE | {"awvalid": 0}, "m_axi_w changed a beat"),
    ],
)
def test_a_breach_is_found(beat, breach):
    assert breach in played(lambda clock: beat if clock == 5 else {}, clocks=10)[1].breach
