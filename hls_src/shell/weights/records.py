"""The weight stream: records that set the engines up, and records that run them.

A record starts on a beat. Its first byte is its kind; each field follows in whole bytes, little-endian.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dexgen.codes import EXIT_BITS, MULTIPLIER_BITS, SHIFT_BITS
from dexgen.ports import Port, channel_fields
from dexgen.shell.adapters import ACTIVATIONS
from dexgen.shell.shape import STEP_BITS, Shape

COUNT_BITS = 12
"""Of the filters in a set, and of the clocks that a window's results take."""
RUN, SCALE = "run", "scale"
RUN_FIELDS = {
    "engine_filters": COUNT_BITS,
    "filters": COUNT_BITS,
    "pace": COUNT_BITS,
    "first_step": STEP_BITS,
    "last_step": STEP_BITS,
    "usual_exit": EXIT_BITS,
    "is_last": 1,
}


@dataclass(frozen=True)
class Record:
    kind: int
    widths: Mapping[str, int]
    bus_bytes: int

    def offset(self, field: str | None = None) -> int:
        """The byte at which `field` starts; with none, the size of the record."""
        before = list(self.widths)[: list(self.widths).index(field) if field else None]
        return 1 + sum(-(-self.widths[name] // 8) for name in before)

    @property
    def beats(self) -> int:
        return -(-self.offset() // self.bus_bytes)


def scale_fields(shape: Shape) -> dict[str, int]:
    """The widths of a scale record's fields."""
    fields = {"row": COUNT_BITS}
    for lane in range(shape.requantizers):
        fields |= {f"multiplier_{lane}": MULTIPLIER_BITS, f"shift_{lane}": SHIFT_BITS}
    return fields


def records_of(shape: Shape, engine_ports: Iterable[Port]) -> dict[str, Record]:
    """The two records of the shell's own, then one for each channel that sets the engines up, by its name."""
    widths = {RUN: RUN_FIELDS, SCALE: scale_fields(shape), **channel_fields(engine_ports, is_output=False)}
    del widths[ACTIVATIONS]
    return {name: Record(kind, fields, shape.bus_bytes) for kind, (name, fields) in enumerate(widths.items())}
