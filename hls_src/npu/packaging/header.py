"""The registers and the commands' fields, as C."""

from __future__ import annotations

import enum
from collections.abc import Iterator

from dexgen.npu import commands, registers
from dexgen.npu.shape import Npu


def guarded(guard: str, purpose: str, lines: Iterator[str]) -> str:
    head = [f"/* {purpose} Written by dexgen. */", f"#ifndef {guard}", f"#define {guard}"]
    return "\n".join([*head, *lines, "", "#endif", ""])


def define(name: str, value: object, meaning: str = "") -> str:
    return f"#define {name.upper()} {value}" + (f" /* {meaning} */" if meaning else "")


def define_codes(codes: type[enum.IntEnum | enum.IntFlag]) -> Iterator[str]:
    yield ""
    for name, code in codes.__members__.items():
        meaning = registers.ERRORS.get(code, "") if isinstance(code, registers.Error) else ""
        yield define(f"dexgen_{codes.__name__}_{name}", f"{code.value}u", meaning)


def hardware_definitions() -> Iterator[str]:
    """The macros that hold for every NPU. The runtime's header has them too, and C lets a program include both."""
    yield define("dexgen_alignment", f"{registers.ALIGNMENT}u", "Of the file and the arena")
    for register in registers.REGISTERS.values():
        yield define(f"dexgen_register_{register.name}", f"0x{register.address:02X}u", register.meaning)
    yield ""
    yield from (define(f"dexgen_counter_{name}", index) for index, name in enumerate(registers.COUNTERS))
    yield define("dexgen_counters", len(registers.COUNTERS))
    for codes in (registers.Control, registers.Status, registers.Error, commands.Opcode, commands.Region):
        yield from define_codes(codes)
    for form in (commands.COMPUTE, commands.TRANSFER):
        yield from ("", f"/* A {form.name} command: its size, and each field's first bit and width. */")
        yield define(f"dexgen_{form.name}_bytes", form.size)
        for name, span in form.spans.items():
            yield define(f"dexgen_{form.name}_{name}_at", span.start)
            yield define(f"dexgen_{form.name}_{name}_bits", span.stop - span.start)


def c_header(npu: Npu) -> str:
    """Those macros, and the constants of `npu`, whose names start with `DEXGEN_NPU_`."""

    def lines() -> Iterator[str]:
        yield ""
        yield define("dexgen_npu_identity", f"0x{registers.IDENTITY:08X}u", "What the register `identity` holds")
        yield define("dexgen_npu_design", f"0x{npu.digest:08X}u", "What the register `design` holds")
        for name in ("groups", "lanes", "beat", "tile", "requantizers", "sram_bytes", "bus_bytes"):
            yield define(f"dexgen_npu_{name}", f"{getattr(npu, name)}u")
        yield from ("", *hardware_definitions())

    return guarded("DEXGEN_NPU_H", "One NPU's constants, its registers and its commands.", lines())
