"""The Python driver, and the files that it must go on opening."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dexgen.compiler.npu.binary import Binary
from dexgen.errors import BadInput
from dexgen.npu.registers import REGISTERS, Error
from dexgen.runtime.driver import Driver, NpuError
from dexgen.runtime.linux import LinuxPlatform

HERE = Path(__file__).parent


def test_networks_share_the_npu_between_threads(platform, case):
    driver, cases = Driver(platform), [case("edges"), case("split")]
    loaded = [(own, driver.load(own.binary.content)) for own in cases]

    def run(own, network):
        own.check(network.run(own.x, timeout=1000, host=own.compiled.run_host))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(run, *zip(*loaded * 4, strict=True)))
    assert driver.counters()["clocks"] == 300 and not platform.irq


def test_a_batch_is_run_sample_by_sample(platform, case):
    edges = case("edges")
    outputs = Driver(platform).load(edges.binary.content).run({"x": np.concatenate([-edges.x, edges.x], dtype=float)})
    edges.check({name: array[1:] for name, array in outputs.items()})


def test_a_file_of_format_1_still_runs(platform):
    """Both files were written once, by the release that brought the format. They are never made again."""
    stored = dict(np.load(HERE / "format-1.npz"))
    platform.npu = Binary.parse((HERE / "format-1.bin").read_bytes()).npu
    platform.registers["design"] = platform.npu.digest
    network = Driver(platform).load(HERE / "format-1.bin")
    np.testing.assert_equal(network.run(stored.pop("x")), stored)


def test_bad_files_and_inputs_are_refused_by_name(platform, case, tmp_path):
    driver, content = Driver(platform), case("split").binary.content
    files = {
        "not a network": b"",
        "truncated: it has only 40": content[:40],
        "truncated: it has 256 of": content[:256],
        "checksum is wrong": content[:-1] + b"\1",
        "has format 2, and this dexgen reads format 1": content[:4] + b"\2" + content[5:],
    }
    for cause, file in files.items():
        with pytest.raises(BadInput, match=cause):
            driver.load(file)
    with pytest.raises(BadInput, match=r"cannot read .*absent"):
        driver.load(tmp_path / "absent")
    network = driver.load(content)
    with pytest.raises(BadInput, match=r"host must run.*LpNormalization"):
        network.run(case("split").x)
    with pytest.raises(BadInput, match=r"has shape \(3,\)"):
        network.run(np.zeros(3))
    with pytest.raises(BadInput, match=r"needs [\d,]+ bytes of memory"):
        for _ in range(1000):
            driver.load(content)
    platform.registers["design"] = 5
    with pytest.raises(BadInput, match=r"compiled for .*groups=8, lanes=16.*0x00000005"):
        driver.load(content)
    platform.address = 2**32
    with pytest.raises(BadInput, match="beyond the NPU's 32-bit addresses"):
        Driver(platform)


@pytest.mark.parametrize(("fault", "cause"), [("slow", "within 1,000"), ("dead", "within"), ("stuck", "cannot stop")])
def test_a_time_out_stops_the_npu(platform, case, fault, cause):
    network, platform.fault = Driver(platform).load(case("edges").binary.content), fault
    with pytest.raises(NpuError, match=cause):
        network.run(case("edges").x, timeout=1000)
    assert bool(platform.registers["status"]) == (fault == "stuck")


def test_the_npus_error_is_passed_on(platform, case):
    network = Driver(platform).load(case("edges").binary.content)
    platform.behind[network.binary.entries[0].offset] = 0
    with pytest.raises(NpuError, match="COMMAND: a command has an unknown opcode") as caught:
        network.run(case("edges").x)
    assert caught.value.code is Error.COMMAND and not platform.registers["status"]


def test_it_needs_only_numpy():
    program = "import sys, numpy; had = set(sys.modules); import dexgen.runtime.driver, dexgen.runtime.linux"
    program += "; print(*{name.partition('.')[0] for name in set(sys.modules) - had} - sys.stdlib_module_names)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) <= {"dexgen", "numpy"}


def test_linux_is_reached_through_its_files(tmp_path):
    """Plain files stand in for the two kernel drivers."""
    with pytest.raises(BadInput, match="cannot open the NPU as uio0"):
        LinuxPlatform(root=tmp_path)
    controls = tmp_path / "sys/class/u-dma-buf/udmabuf0"
    files = {"dev/uio0": bytes(4096), "dev/udmabuf0": bytes(8192), "sys/class/uio/uio0/maps/map0/offset": b"0x100\n"}
    for name, content in {**files, controls / "size": b"8192\n", controls / "phys_addr": b"0x001f300000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    platform, address = LinuxPlatform(root=tmp_path), REGISTERS["loads"].address
    with pytest.raises(BadInput, match="another process"):
        LinuxPlatform(root=tmp_path)
    platform.write(address, 0xFEDCBA98)
    platform.memory[5000] = 9
    platform.clean(128, 256)
    platform.wait()
    registers = np.fromfile(tmp_path / "dev/uio0", np.uint32)
    assert (registers[0], registers[(0x100 + address) // 4], platform.read(address)) == (1, 0xFEDCBA98, 0xFEDCBA98)
    assert (platform.address, (tmp_path / "dev/udmabuf0").read_bytes()[5000]) == (0x1F300000, 9)
    written = {path.name.removeprefix("sync_"): path.read_text() for path in controls.glob("sync_*")}
    assert written == {"offset": "128", "size": "256", "direction": "0", "for_device": "1"}
    platform.invalidate(0, 128)
    assert (controls / "sync_for_cpu").read_text() == "1"
