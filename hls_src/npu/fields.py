"""A compute command's fields as the core's units take them: each only those it needs, as wide as the design needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dexgen.hdl import Bundle, Net, Signals, Stream, Wiring, source_of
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


def signals_of(npu: Npu, *names: str) -> Signals:
    """The same fields, with no handshake."""
    return Signals(**command_of(npu, *names).fields)


def as_signals(fields: Mapping[str, Wiring]) -> Bundle:
    return source_of(Signals(**{name: len(field) for name, field in fields.items()}), **fields)


def picked(fields: Any, *names: str) -> dict[str, Net]:
    """Some attributes of a bundle, or of what `registered` gives, by name."""
    return {name: getattr(fields, name) for name in names}
