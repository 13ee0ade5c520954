"""The design options that every NPU has, and the rules between them. `dexgen --help` imports this, so keep it light."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from dexgen.errors import BadInput
from dexgen.npu.shape import Memory, Npu
from dexgen.options import Choice, Integer, PowerOfTwo, Value
from dexgen.support.values import real_number, whole_number

DEFAULT_NPU_ENGINE = "stream"
GROUPS = PowerOfTwo("groups", Npu.groups, 8, 128, "Groups of lanes.")
TILE = Integer("tile", Npu.tile, 2, 64, "Pixels that keep their partial sums in the array.")
REQUANTIZERS = PowerOfTwo(
    "requantizers",
    Npu.requantizers,
    1,
    32,
    "Results a clock in an NPU: groups / 8 unless given, and groups / 4 at most.",
)
SRAM_KIB = Integer("sram_kib", Npu.sram_kib, 16, 4096, "The NPU's SRAM.")
BUS = Choice("bus", str(Npu.bus), ("32", "64", "128", "256"), "Bits of data on the NPU's AXI4 port.")
NPU_SETTINGS = (REQUANTIZERS, SRAM_KIB, BUS)


def fitted(values: Mapping[str, Value], given: Mapping[str, object]) -> dict[str, Value]:
    """`values`, with the defaults that follow from `groups`. Raises `BadInput` if one that was `given` is too large."""
    groups, fit = cast(int, values[GROUPS.name]), dict(values)
    if REQUANTIZERS.name not in given:
        fit[REQUANTIZERS.name] = groups // 8
    if BUS.name not in given:
        fit[BUS.name] = str(min(Npu.bus, 8 * groups))
    for name, most in ((REQUANTIZERS.name, groups // 4), (BUS.name, 8 * groups)):
        if int(cast(int, fit[name])) > most:
            raise BadInput(f"{name} must be at most {most} in an NPU of {groups} groups, not {fit[name]}")
    return fit


def checked_memory(memory: Memory | None) -> Memory:
    """`memory`, or the default. Raises `BadInput` if it is out of range."""
    memory = memory or Memory()
    return Memory(
        real_number("memory_bytes_per_clock", memory.bytes_per_clock, 1 / 64, 1024),
        whole_number("memory_latency", memory.latency, 0, 100_000),
    )


def refuse_memory(memory: Memory | None) -> None:
    """Raises `BadInput` if a design that is not an NPU was given one."""
    if memory:
        raise BadInput("only an NPU has external memory: add `--shell npu`, or leave out the `--memory-` options")
