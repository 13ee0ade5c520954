"""The registers behind the AXI4-Lite port."""

from __future__ import annotations

from dexgen.blocks.register_bank import pulses, register_port, stored
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    bits,
    bundle_in,
    bundle_out,
    instance,
    join,
    module,
    port_in,
    port_out,
)
from dexgen.shell.links import (
    COMMANDS,
    CONTROL_BUS,
    COUNTS,
    LEVELS,
    SCALES,
    SIZE,
    STATUS,
    WINDOW,
)
from dexgen.shell.registers import REGISTERS, WORD_BITS, Register, of_kind

_READ = {"status": STATUS, "counts": COUNTS}
_WRITTEN = {"commands": COMMANDS, "size": SIZE, "window": WINDOW, "levels": LEVELS, "scales": SCALES}


def _field_bits(register: Register, word: Bits) -> Bits:
    return join(word[field.low : field.low + field.width] for field in register.fields)


def _word(register: Register, nets: dict[str, Net]) -> Bits:
    word = Bits()
    for field in register.fields if register.kind != "command" else ():
        word = word.padded(field.low) + nets[field.name]
    return word.padded(WORD_BITS)


@module("dexgen_shell_registers")
def register_bank() -> Processes:
    """The register map on AXI4-Lite. Each field is a port of its own name; commands are pulses.

    The descriptor cannot be written while busy.
    """
    clk, rst = port_in("clk"), port_in("rst")
    bus = bundle_in("s_axil", CONTROL_BUS)
    nets: dict[str, Net] = {}
    for declare, groups in ((bundle_in, _READ), (bundle_out, _WRITTEN)):
        for name, signature in groups.items():
            nets |= declare(name, signature, prefix="").fields
    for register in REGISTERS:
        port = port_in if register.kind in ("status", "counter") else port_out
        nets |= {field.name: port(field.name, field.width) for field in register.fields if field.name not in nets}

    always_open, idle_open = of_kind("command") + of_kind("setting"), of_kind("descriptor")
    contents = {register.offset: _word(register, nets) for register in REGISTERS}
    offsets = ([register.offset for register in group] for group in (always_open, idle_open))
    writes, mask = register_port(clk, rst, bus, nets["busy"], contents, *offsets)
    for register in always_open + idle_open:
        q = join(nets[field.name] for field in register.fields)
        ports = {"mask": _field_bits(register, mask), "d": _field_bits(register, bits(bus.wdata)), "q": q}
        held = (pulses if register.kind == "command" else stored)(len(q))
        instance(f"register_{register.name.lower()}", held, clk=clk, rst=rst, write=writes[register.offset], **ports)
    return []
