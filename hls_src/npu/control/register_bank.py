"""The NPU's register map on AXI4-Lite."""

from __future__ import annotations

from dexgen.blocks.counter import saturating_counter
from dexgen.blocks.register_bank import WORD_BITS, pulses, register_port, stored
from dexgen.hdl import (
    AxiLite,
    Processes,
    Signals,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
)
from dexgen.npu.commands import COUNT_BITS
from dexgen.npu.registers import ADDRESS_BITS, COUNTERS, IDENTITY, REGISTERS, Control, Error, Status
from dexgen.npu.shape import LISTS, Npu
from dexgen.npu.transfers.links import COUNTS, REGIONS

CONTROL_BUS = AxiLite(ADDRESS_BITS, WORD_BITS)
COMMANDS = Signals(**dict.fromkeys((name.lower() for name in Control.__members__), 1))
"""Each is high for one clock after it is written."""
STATUS = Signals(**dict.fromkeys((name.lower() for name in Status.__members__), 1), code=max(Error).bit_length())


def counted(npu: Npu) -> Signals:
    """What each counter adds in this clock."""
    return Signals(**{name: npu.bus_bytes.bit_length() if name.startswith("bytes") else 1 for name in COUNTERS})


@module("dexgen_npu_registers")
def registers(npu: Npu) -> Processes:
    """The settings, as ports, and the counters, which restart zeroes. excess has the lists' lengths beyond 24 bits."""
    clk, rst, restart = port_in("clk"), port_in("rst"), port_in("restart")
    bus, commands = bundle_in("s_axil", CONTROL_BUS), bundle_out("command", COMMANDS)
    status, steps = bundle_in("status", STATUS), bundle_in("counted", counted(npu))
    regions, lengths = bundle_out("regions", REGIONS, prefix=""), bundle_out("length", COUNTS)
    spare = bits(port_out("excess", len(LISTS) * (WORD_BITS - COUNT_BITS)))

    settings = {"interrupt": bits(port_out("irq_enable")), "program": bits(port_out("program_offset", WORD_BITS))}
    settings |= {name: bits(net) for name, net in regions.fields.items()}
    settings |= {name: bits(lengths[name]) + spare[i :: len(LISTS)] for i, name in enumerate(LISTS)}
    flags = join(status.fields.values())[: len(Status)]
    contents = {"identity": constant(IDENTITY, WORD_BITS), "design": constant(npu.digest, WORD_BITS), **settings}
    contents |= {"control": constant(0, 1), "status": flags, "error": bits(status.code)}
    for name, step in steps.fields.items():
        counter = saturating_counter(WORD_BITS, len(step))
        contents[name] = bits(instance(f"count_{name}", counter, clk=clk, clear=restart, step=step).count)

    at = {name: register.address for name, register in REGISTERS.items()}
    always_open = [at["control"], at["interrupt"]]
    idle_open = [at[name] for name in settings if at[name] not in always_open]
    by_address = {at[name]: word for name, word in contents.items()}
    writes, mask = register_port(clk, rst, bus, status.busy, by_address, always_open, idle_open)
    for name, q in {**settings, "control": join(commands.fields.values())}.items():
        register = (pulses if name == "control" else stored)(len(q))
        ports = {"write": writes[at[name]], "mask": mask[: len(q)], "d": bits(bus.wdata)[: len(q)]}
        drive(q, instance(f"register_{name}", register, clk=clk, rst=rst, **ports).q)
    return []
