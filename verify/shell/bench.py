"""The cocotb bench of a shell, on cocotbext-axi's drivers. Every channel pauses at random.

An episode's program is JSON: the writes that start an operation, and a packet for each input stream.
"""

from __future__ import annotations

import json
import logging
import random
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp, AxiStreamBus, AxiStreamSink, AxiStreamSource

from dexgen.verify.sim.bench import Bench, Breach, HeldBeat, pauses


class AxiBench(Bench):
    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self.control = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
        self.sources = {
            name: AxiStreamSource(AxiStreamBus.from_prefix(dut, f"s_axis_{name}"), dut.clk, dut.rst)
            for name in ("activations", "weights")
        }
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis_results"), dut.clk, dut.rst)
        self.moved_at = 0

    async def watch(self) -> None:
        """Count clocks, and check that a beat on offer stays as it is until it is taken."""
        dut, results = self.dut, HeldBeat("the result stream")
        beat = [dut[f"m_axis_results_{name}"] for name in ("tvalid", "tdata", "tkeep", "tlast")]
        streams = [source.bus for source in self.sources.values()] + [self.sink.bus]
        while True:
            await RisingEdge(dut.clk)
            self.clock += 1
            offered = [str(port.value) for port in beat] if str(beat[0].value) != "0" else None
            try:
                results.see(offered, str(dut.m_axis_results_tready.value) == str(dut.rst.value) == "0")
            except Breach as breach:
                self.note(breach)
            if any(str(bus.tvalid.value) == str(bus.tready.value) == "1" for bus in streams):
                self.moved_at = self.clock

    async def reset(self) -> None:
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 2)
        for stream in (*self.sources.values(), self.sink):
            stream.clear()
        self.dut.rst.value = 0
        await self.write(*self.settings["enable_interrupt"])

    async def write(self, offset: int, word: int, expected: AxiResp = AxiResp.OKAY) -> None:
        answer = await self.control.write(offset, word.to_bytes(4, "little"))
        if answer.resp != expected:
            raise Breach(f"a write to {offset:#x} was answered with {answer.resp.name}")

    async def play(self, program: bytes, seed: int, stall: float, hold: float, reset_at: int | None) -> dict[str, Any]:
        """The result packet in hexadecimal, and the words of the reports. `reset_at` counts from the last write."""
        operation, rng, write, read = (
            json.loads(program),
            random.Random(seed),
            self.control.write_if,
            self.control.read_if,
        )
        for channel in (*self.sources.values(), write.aw_channel, write.w_channel, read.ar_channel):
            channel.set_pause_generator(pauses(rng, stall))
        for channel in (self.sink, write.b_channel, read.r_channel):
            channel.set_pause_generator(pauses(rng, hold))
        for name, source in self.sources.items():
            if packet := bytes.fromhex(operation[name]):
                source.send_nowait(packet)
        for offset, word in operation["writes"]:
            await self.write(offset, word)
        if reset_at is not None:
            await ClockCycles(self.dut.clk, reset_at)
            await self.reset()
            return {}
        self.moved_at = self.clock
        while str(self.dut.irq.value) != "1" or not all(source.idle() for source in self.sources.values()):
            await ClockCycles(self.dut.clk, 8)
            if self.clock - self.moved_at > self.settings["patience"]:
                raise Breach(f"the shell stopped moving {self.clock - self.moved_at} clocks ago")
        words = [await self.control.read_dword(offset) for offset in self.settings["reports"]]
        await self.write(*self.settings["acknowledge"])
        await ClockCycles(self.dut.clk, 2)
        if str(self.dut.irq.value) != "0":
            raise Breach("irq stayed high after it was acknowledged")
        if self.sink.count() > 1:
            raise Breach("tlast came before the last result")
        return {"results": bytes(self.sink.recv_nowait().tdata).hex() if self.sink.count() else "", "words": words}


async def started(dut: Any) -> AxiBench:
    """A bench with its clock running, after reset."""
    dut.rst.value = 1
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 3)
    bench = AxiBench(dut)
    await bench.reset()
    cocotb.start_soon(bench.watch())
    return bench


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def operations(dut: Any) -> None:
    await (await started(dut)).play_all()
