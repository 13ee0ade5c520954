"""The cocotb bench of an NPU. It plays a script with cocotbext-axi's processor and memory, and looks for X."""

from __future__ import annotations

import logging
import random
from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiSlave
from cocotbext.axi.axil_channels import AxiLiteAWTransaction, AxiLiteWTransaction
from numpy.typing import NDArray

from dexgen.verify.npu.script import OPERANDS, RECORDED, Code, Recording
from dexgen.verify.sim.bench import Bench, Breach, HeldBeat, pauses

PERIOD_NS = 10
_ACCESS_CLOCKS = 2000
_OFFERED = {
    "m_axi_ar": ("addr", "len", "size", "burst", "id", "lock", "cache", "prot"),
    "m_axi_aw": ("addr", "len", "size", "burst", "id", "lock", "cache", "prot"),
    "m_axi_w": ("data", "strb", "last"),
    "s_axil_b": ("resp",),
    "s_axil_r": ("data", "resp"),
}
_FLAGS = ("irq", "m_axi_rready", "m_axi_bready", "s_axil_awready", "s_axil_wready", "s_axil_arready")


class Regions:
    """What `AxiSlave` reads and writes. It answers an exception with an error."""

    def __init__(self, bench: NpuBench, beat_bytes: int) -> None:
        self.bench, self.beat_bytes = bench, beat_bytes
        self.mapped: list[tuple[int, NDArray[np.uint8], bool]] = []
        self.bad_read = self.bad_write = -1

    def _from(self, address: int, bad: int, writing: bool, length: int = 1) -> NDArray[np.uint8]:
        for start, content, writable in self.mapped:
            if start <= address <= start + len(content) - length and (writable or not writing):
                if address // self.beat_bytes == bad // self.beat_bytes:
                    raise OSError
                return content[address - start :]
        self.bench.note(
            Breach("a byte outside the arena was written" if writing else "a beat outside both regions was read")
        )
        raise OSError

    async def read(self, address: int, length: int) -> bytes:
        return self._from(address, self.bad_read, False)[:length].tobytes().ljust(length, b"\0")

    async def write(self, address: int, data: bytes) -> None:
        self._from(address, self.bad_write, True, len(data))[: len(data)] = list(data)


class NpuBench(Bench):
    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        self.regions = Regions(self, len(dut.m_axi_wstrb))
        self.control = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
        self.memory = AxiSlave(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, target=self.regions)
        for channel in (
            self.memory.read_if.ar_channel,
            self.memory.write_if.aw_channel,
            self.memory.write_if.w_channel,
        ):
            channel.queue_occupancy_limit = 8
        self.value = self.response = self.in_flight = self.beats_read = self.bytes_written = 0
        self.requested = False

    async def watch(self) -> None:
        """Count clocks and beats, and check that each beat on offer is known, and held until it is taken."""
        dut, edge = self.dut, RisingEdge(self.dut.clk)
        flags = [dut[name] for name in _FLAGS]
        channels = [
            (dut[f"{name}valid"], dut[f"{name}ready"], [dut[name + field] for field in fields], HeldBeat(name))
            for name, fields in _OFFERED.items()
        ]
        while True:
            await edge
            self.clock += 1
            if str(dut.rst.value) == "1":
                self.in_flight, self.requested = 0, False
                for *_, held in channels:
                    held.reset()
                continue
            try:
                for flag in flags:
                    _known(flag)
                offered = {}
                for valid, ready, fields, held in channels:
                    beat = [_known(field) for field in fields] if _known(valid) == "1" else None
                    held.see(beat, str(ready.value) != "1")
                    offered[held.name] = beat is not None, beat is not None and str(ready.value) == "1"
                self._count(offered)
            except Breach as breach:
                self.note(breach)
                self.stop()

    def _count(self, offered: dict[str, tuple[bool, bool]]) -> None:
        dut = self.dut
        self.requested = any(offered[name][0] for name in ("m_axi_ar", "m_axi_aw", "m_axi_w"))
        self.in_flight += offered["m_axi_ar"][1] + offered["m_axi_aw"][1]
        self.in_flight -= str(dut.m_axi_bvalid.value) == str(dut.m_axi_bready.value) == "1"
        if str(dut.m_axi_rvalid.value) == str(dut.m_axi_rready.value) == "1":
            self.beats_read += 1
            self.in_flight -= int(dut.m_axi_rlast.value)
        if offered["m_axi_w"][1]:
            self.bytes_written += str(dut.m_axi_wstrb.value).count("1")

    def stop(self) -> None:
        """Hold the drivers in reset, since they raise an exception at an unknown bit."""
        for side in (self.control, self.memory):
            side.read_if.assert_reset(True)
            side.write_if.assert_reset(True)
        self.dut.rst.value = 1

    async def play(self, program: bytes, seed: int, stall: float, hold: float, reset_at: int | None) -> dict[str, Any]:
        """The script as it has been played, in hexadecimal."""
        recording = Recording.of(played := bytearray(program))
        for row in recording.rows:
            try:
                await self._perform(recording.contents, *(int(row[name]) for name in OPERANDS))
            except Breach as breach:
                self.note(breach)
            except TimeoutError:
                self.note(Breach("an access to the registers was never answered"))
            if self.breach:
                break
            irq, quiet = str(self.dut.irq.value) == "1", not self.in_flight and not self.requested
            seen = (self.value, self.response, self.clock, irq, quiet, self.beats_read, self.bytes_written)
            for name, value in zip(RECORDED, seen, strict=True):
                row[name] = value
        return {"script": played.hex()}

    async def _perform(self, contents: NDArray[np.uint8], code: int, a: int, b: int, c: int, d: int) -> None:
        dut, began = self.dut, self.clock
        match code:
            case Code.UNMAP:
                self.regions.mapped.clear()
            case Code.MAP:
                self.regions.mapped.append((a, contents[b : b + c], bool(d)))
            case Code.STALLS:
                rng = random.Random(a)
                for channel in self._channels():
                    channel.set_pause_generator(pauses(rng, b / 100) if b else None)
                    channel.pause = False
            case Code.FAULTS:
                self.regions.bad_read, self.regions.bad_write = a, b
            case Code.WRITE:
                await with_timeout(self._write(a, b, c), _ACCESS_CLOCKS * PERIOD_NS, "ns")
            case Code.READ | Code.POLL:
                while True:
                    answer = await with_timeout(self.control.read(a, 4), _ACCESS_CLOCKS * PERIOD_NS, "ns")
                    self.value, self.response = int.from_bytes(answer.data, "little"), answer.resp
                    if not self.value & b:
                        break
                    if self.clock - began >= c:
                        raise Breach(f"the NPU was still busy after {c} clocks")
            case Code.WAIT:
                while self.clock - began < a and not self.breach and not (b and str(dut.irq.value) == "1"):
                    await RisingEdge(dut.clk)
                if b and str(dut.irq.value) != "1":
                    raise Breach(f"there was no interrupt within {a} clocks")
            case Code.RESET:
                dut.rst.value = 1
                await ClockCycles(dut.clk, a)
                dut.rst.value = 0

    def _channels(self) -> Iterator[Any]:
        for side in (self.control, self.memory):
            yield from (side.write_if.aw_channel, side.write_if.w_channel, side.write_if.b_channel)
            yield from (side.read_if.ar_channel, side.read_if.r_channel)

    async def _write(self, address: int, word: int, strobes: int) -> None:
        """On the channels themselves, since the driver has only adjacent strobes, and zeros under the others."""
        channels = self.control.write_if
        channels.aw_channel.send_nowait(AxiLiteAWTransaction(awaddr=address))
        channels.w_channel.send_nowait(AxiLiteWTransaction(wdata=word, wstrb=strobes))
        self.response = int((await channels.b_channel.recv()).bresp)


def _known(signal: Any) -> str:
    if (bits := str(signal.value)).strip("01"):
        raise Breach(f"{signal._name} was unknown: {bits}")
    return bits


@cocotb.test()
async def script(dut: Any) -> None:
    dut.rst.value = 1
    Clock(dut.clk, PERIOD_NS, "ns").start(start_high=False)
    bench = NpuBench(dut)
    cocotb.start_soon(bench.watch())
    await bench.play_all()
