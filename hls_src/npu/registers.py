"""The register map. The RTL, the C header, the manual's table and the drivers all take it from here."""

from __future__ import annotations

import enum
from typing import Literal, NamedTuple

ADDRESS_BITS = 8
ALIGNMENT = 128
"""Of both regions' addresses, and of the program's offset."""
IDENTITY = 0x4E_58_44_00 | 1
"""The letters DXN over the version of the commands and registers."""


class Control(enum.IntFlag):
    """Writing a 1 does it."""

    START = 1
    ACKNOWLEDGE = 2
    """Clears DONE and ERROR, and so the interrupt."""
    RESET = 4
    """Stops the program. BUSY falls once the bus is quiet, and the NPU is then as after ACKNOWLEDGE."""


class Status(enum.IntFlag):
    BUSY = 1
    DONE = 2
    ERROR = 4


class Error(enum.IntEnum):
    NONE = 0
    COMMAND = 1
    REGION = 2
    SRAM = 3
    BUS_READ = 4
    BUS_WRITE = 5
    DEADLOCK = 6
    ALIGNMENT = 7


ERRORS = {
    Error.COMMAND: "a command has an unknown opcode, or a field that is out of this design's range",
    Error.REGION: "a transfer or the program lies outside its region, or a store is to the network",
    Error.SRAM: "an address is beyond the SRAM",
    Error.BUS_READ: "memory answered a read with an error",
    Error.BUS_WRITE: "memory answered a write with an error",
    Error.DEADLOCK: "every command that is left waits for another",
    Error.ALIGNMENT: f"a region or the program does not start at a multiple of {ALIGNMENT} bytes",
}


class Register(NamedTuple):
    """32 bits at `address`. Those that can be written, but for `control` and `interrupt`, hold still while busy."""

    name: str
    address: int
    access: Literal["read", "write", "read, write"]
    meaning: str


_SETTINGS = {
    "interrupt": "Bit 0 lets DONE or ERROR raise `irq`",
    "network_address": "Where `network.bin` lies",
    "network_size": "Its bytes",
    "arena_address": "Where the inputs, outputs and spilled tensors lie",
    "arena_size": "Its bytes",
    "program": "Offset of the commands in the network",
    "computes": "Commands in the first list",
    "loads": "Commands in the second list",
    "stores": "Commands in the third list",
}
COUNTERS = {
    "clocks": "Clocks while busy",
    "array_clocks": "Clocks in which the array multiplied",
    "stall_transfers": "Clocks in which no compute was under way, for want of a load, a store or the command itself",
    "stall_weights": "Clocks in which the array waited for its weights to come from the SRAM",
    "stall_inputs": "Clocks in which it waited for its inputs to",
    "stall_outputs": "Clocks in which it waited for the requantizers",
    "bytes_read": "From external memory, commands too",
    "bytes_written": "To external memory",
}
"""`start` clears them, and they stop at their largest value."""

_TABLE: tuple[tuple[str, Literal["read", "write", "read, write"], str], ...] = (
    ("identity", "read", f"0x{IDENTITY:08X}"),
    ("design", "read", "A digest of the design's parameters, which `network.bin` must match"),
    ("control", "write", "Bit 0 start, bit 1 acknowledge, bit 2 reset"),
    ("status", "read", "Bit 0 busy, bit 1 done, bit 2 error"),
    ("error", "read", "The code of the first error"),
    *((name, "read, write", meaning) for name, meaning in _SETTINGS.items()),
    *((name, "read", meaning) for name, meaning in COUNTERS.items()),
)
REGISTERS = {name: Register(name, 4 * index, access, meaning) for index, (name, access, meaning) in enumerate(_TABLE)}
