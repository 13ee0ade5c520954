"""The NPU's top module, which is its block diagram."""

from __future__ import annotations

from dexgen.blocks.select import masked
from dexgen.hdl import Processes, bundle_in, bundle_out, connect, instance, module, port_in, port_out, source_of
from dexgen.npu.control.register_bank import CONTROL_BUS, counted, registers
from dexgen.npu.control.supervisor import STUCK, supervisor
from dexgen.npu.core import core
from dexgen.npu.fields import picked
from dexgen.npu.shape import Npu
from dexgen.npu.sram import sram
from dexgen.npu.transfers.links import COUNTS, manager_bus
from dexgen.npu.transfers.top import transfers


@module("dexgen_npu")
def npu_top(npu: Npu) -> Processes:
    """Runs a compiled network from memory on m_axi, as the registers on s_axil say, and then raises irq.

    rst is synchronous. No output depends on an input within a clock.
    """
    clk, rst = port_in("clk"), port_in("rst")
    control, memory = bundle_in("s_axil", CONTROL_BUS), bundle_out("m_axi", manager_bus(npu))
    bank = instance("registers", registers(npu), clk=clk, rst=rst, s_axil=control)
    state = instance("supervisor", supervisor(), clk=clk, rst=rst, irq=port_out("irq"))
    ports = {"clear": state.resting, "start": state.starting, "running": state.running}
    mover = instance("transfers", transfers(npu), clk=clk, rst=rst, m_axi=memory, **ports)
    engine = instance("core", core(npu), clk=clk, rst=state.halted, **picked(mover, "loads", "stores"))
    store = instance("sram", sram(npu), clk=clk, rst=rst)

    for name in ("regions", "length", "program_offset"):
        connect(bank[name], state[name], mover[name])
    for name in ("command", "irq_enable", "excess"):
        connect(bank[name], state[name])
    for name in ("status", "restart"):
        connect(state[name], bank[name])
    for name in ("fault", "outside", "quiet"):
        connect(mover[name], state[name])
    connect(engine.bad, state.bad_compute)
    connect(store.beyond, state.beyond)
    connect(mover.command, engine.command)
    connect(engine.computes, mover.computes)
    connect(source_of(COUNTS, computes=engine.computes, **picked(mover, "loads", "stores")), state.finished)
    stuck = masked("computes_stuck", engine.idle, engine.blocked)
    connect(source_of(STUCK, computes=stuck, loads=mover.loads_stuck, stores=mover.stores_stuck), state.stuck)

    connect(mover.load_write, store.load_write)
    connect(engine.result_write, store.result_write)
    for unit, name in ((mover, "store"), (engine, "operand"), (engine, "gather"), (engine, "weight")):
        connect(unit[f"{name}_read"], store[f"{name}_read"])
        connect(store[f"{name}_data"], unit[f"{name}_data"])

    busy = state.status.busy
    steps = picked(engine, "stall_weights", "stall_inputs", "stall_outputs") | picked(
        mover, "bytes_read", "bytes_written"
    )
    steps |= {
        "clocks": busy,
        "array_clocks": engine.multiplying,
        "stall_transfers": masked("starved", busy, engine.idle),
    }
    connect(source_of(counted(npu), **steps), bank.counted)
    return []
