"""A compute command's fields as the core's units take them: each only those it needs, as wide as the design needs."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from dexgen.blocks.pipeline import stage
from dexgen.hdl import Net, Stream, Wiring
from dexgen.npu.commands import ADDRESS_BITS, COMPUTE
from dexgen.npu.shape import Npu

KINDS = ("depthwise", "maximum")
"""Lines that stand for the opcode."""
VIEW = ("base", "ring", "row", "row_step", "pixel_step")


def field_widths(npu: Npu) -> dict[str, int]:
    """The bits of each field that count in a good command. Those above are zero, or in `x` repeat its sign."""
    narrowed = {ADDRESS_BITS: npu.address_bits, ADDRESS_BITS + 1: npu.address_bits + 1}
    widths = {field.name: narrowed.get(field.bits, field.bits) for field in COMPUTE.fields}
    widths |= {"x": npu.address_bits + 2, "filters": npu.groups.bit_length(), "tile": npu.tile.bit_length()}
    return widths | dict.fromkeys(KINDS, 1)


def command_of(npu: Npu, *names: str) -> Stream:
    widths = field_widths(npu)
    return Stream(**{name: widths[name] for name in names})


def hold(prefix: str, clk: Net, enable: Wiring, fields: Mapping[str, Wiring]) -> Any:
    """Place one register for `fields`. Each comes out as the attribute of its name, a signal `<prefix>_<name>`."""
    held = stage(prefix, clk, enable, **{f"{prefix}_{name}": field for name, field in fields.items()})
    return SimpleNamespace(**dict(zip(fields, held, strict=True)))


def picked(fields: Any, *names: str) -> dict[str, Net]:
    """Some attributes of a bundle, or of what `hold` gives, by name."""
    return {name: getattr(fields, name) for name in names}
