"""cocotbext-axi's drivers, bound by name to the AMBA wrapper, run a load and a store that cross 4 KiB boundaries."""

import json
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

from dexgen.npu.commands import TRANSFER, Opcode, Region
from dexgen.npu.registers import REGISTERS, Control, Status

NETWORK, ARENA, SIZE, LOADS = 0x0F80, 0x2F80, 0x2000, 8


@cocotb.test(timeout_time=100, timeout_unit="us")
async def copy(dut):
    dut.aresetn.value, dut.test_enable.value = 0, 0
    Clock(dut.aclk, 10, unit="ns").start(start_high=False)
    clocked = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
    await ClockCycles(dut.aclk, 1)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), **clocked)
    memory = AxiRam(AxiBus.from_prefix(dut, "m_axi"), size=2**16, **clocked)
    dut.aresetn.value = 1

    load = {"opcode": Opcode.LOAD, "offset": 0x1003, "address": 5, "run": 200, "runs": 1}
    store = {**load, "opcode": Opcode.STORE, "after_loads": LOADS, "region": Region.ARENA, "offset": 9}
    memory.write(NETWORK, TRANSFER.encode(TRANSFER.records([load] * LOADS + [store])))
    memory.write(NETWORK + 0x1000, bytes(range(256)))
    regions = {"network_address": NETWORK, "network_size": SIZE, "arena_address": ARENA, "arena_size": SIZE}
    for name, value in {**regions, "loads": LOADS, "stores": 1, "interrupt": 1, "control": Control.START}.items():
        await host.write_dword(REGISTERS[name].address, int(value))
    await RisingEdge(dut.irq)
    assert await host.read_dword(REGISTERS["status"].address) == Status.DONE
    assert await host.read_dword(REGISTERS["design"].address) == json.loads(Path("bench.json").read_text())
    Path("copied.bin").write_bytes(memory.read(ARENA + 9, 200))
