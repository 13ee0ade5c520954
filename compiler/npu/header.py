"""The two C headers: the formats and registers that the runtime needs, and one network's sizes."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from dexgen.compiler.npu.binary import Binary, records
from dexgen.compiler.npu.binary.ports import Port
from dexgen.errors import BadInput
from dexgen.npu import registers
from dexgen.npu.packaging.header import define, define_codes, guarded, hardware_definitions

FORMAT_HEADER = "dexgen_format.h"
_C_TYPES = {"<u4": "uint32_t", "<i4": "int32_t", "<u8": "uint64_t", "<f4": "float", "<f8": "double"}


def _struct(record: records.Record) -> Iterator[str]:
    yield from ("", f"/* {record.meaning}. */", f"typedef struct dexgen_{record.name} {{")
    for member in record.members:
        count = f"[{member.count_}]" if member.count_ > 1 else ""
        yield f"    {_C_TYPES[member.dtype]} {member.name}{count}; /* {member.meaning} */"
    yield f"}} dexgen_{record.name};"
    size = f"sizeof(dexgen_{record.name}) == {record.dtype.itemsize}"
    yield f"typedef char dexgen_{record.name}_has_no_padding[{size} ? 1 : -1];"


def format_header() -> str:
    """The registers, the commands' fields and the records of `network.bin`. It is the same for every design."""

    def lines() -> Iterator[str]:
        yield from ("", "#include <stdint.h>", "", *hardware_definitions())
        yield from ("", define("dexgen_magic", f"0x{records.MAGIC:08X}u"))
        for name in ("VERSION", "MOST_AXES", "CHECKED_FROM"):
            yield define(f"dexgen_{name}", f"{getattr(records, name)}u")
        for kinds in (records.Type, records.Place, records.Kind, records.Role):
            yield from define_codes(kinds)
        for record in (records.HEADER, *records.TABLES.values()):
            yield from _struct(record)

    return guarded("DEXGEN_FORMAT_H", "The NPU's registers and commands, and the records of network.bin.", lines())


def c_string(text: str) -> str:
    """A literal with no byte that could end it, start a comment or form a trigraph."""
    plain = re.compile(rb"[A-Za-z0-9 _.,:;()\[\]#=+-]")
    return '"' + "".join(chr(b) if plain.match(bytes([b])) else f"\\{b:03o}" for b in text.encode()) + '"'


def check_name(name: str) -> str:
    """Raises `BadInput` unless `name` can start the names in a C header."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", name) or re.match(r"(?i)dexgen(_|$)", name):
        rule = "a letter and then up to 30 letters, digits and underscores, other than dexgen's own"
        raise BadInput(f"name must be {rule}, not {name!r}")
    return name


def _port(prefix: str, number: int, port: Port) -> Iterator[str]:
    tensor = port.tensor
    yield from ("", define(prefix, number, "Its port"), define(f"{prefix}_name", c_string(port.name)))
    yield define(f"{prefix}_type", f"DEXGEN_TYPE_{records.Type.of(tensor.dtype).name}")
    yield define(f"{prefix}_rank", len(tensor.shape))
    yield define(f"{prefix}_shape", f"{{{', '.join(map(str, tensor.shape or (1,)))}}}")
    yield define(f"{prefix}_elements", f"{tensor.elements}u")
    yield define(f"{prefix}_bytes", f"{tensor.span}u")
    if tensor.scale and np.isfinite(tensor.scale):
        yield define(f"{prefix}_scale", f"{np.format_float_scientific(np.float32(tensor.scale))}f")
        yield define(f"{prefix}_zero_point", f"({tensor.zero_point})")


def network_header(binary: Binary, name: str = "network") -> str:
    """What firmware must know of `binary` as it is built. Every macro starts with `name`, in capitals."""

    def lines() -> Iterator[str]:
        memory = binary.memory
        yield from ("", '#include "dexgen.h"', "")
        yield define(f"{name}_bytes", f"{len(binary.content)}u", "The size of network.bin")
        yield define(f"{name}_arena_bytes", f"{max(binary.arena_bytes, registers.ALIGNMENT)}u")
        yield define(f"{name}_design", f"0x{binary.design:08X}u", "What the register `design` must hold")
        yield define(f"{name}_programs", len(binary.entries))
        stated = f"{memory.bytes_per_clock:g} bytes a clock, and a latency of {memory.latency} clocks"
        yield define(f"{name}_clocks", f"{binary.clocks}u", f"An upper bound, with memory of {stated}")
        for kind, first, ports in (("input", 0, binary.inputs), ("output", len(binary.inputs), binary.outputs)):
            yield from ("", define(f"{name}_{kind}s", len(ports)))
            for index, port in enumerate(ports):
                yield from _port(f"{name}_{kind}_{index}", first + index, port)

    return guarded(f"{check_name(name).upper()}_NETWORK_BIN_H", "The network in network.bin.", lines())
