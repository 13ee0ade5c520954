"""External memory, by the four rules of `verify/npu/harness/memory.h`, with the NPU's address registers before it."""

from typing import Any

import numpy as np

from dexgen.compiler.npu.timing.units.state import Shape, registers
from dexgen.support.compiled import inner

_RING = 256
"""More than the bursts that can be in flight."""
NO_BEAT = -1

_COUNTS = registers(
    "read_latency write_latency asked answered offering reads_turn sent responded",
    read_due=_RING,
    read_beats=_RING,
    read_owner=_RING,
    response_due=_RING,
)
MEMORY = np.dtype([*_COUNTS.descr, ("bytes_per_clock", np.float64), ("credit", np.float64)], align=True)


@inner
def ask(m: Any, now: int, beats: int, owner: int) -> None:
    """A burst of reads, whose address is on the bus in the next clock."""
    at = m.asked & _RING - 1
    m.read_due[at], m.read_beats[at], m.read_owner[at] = now + 1 + m.read_latency, beats, owner
    m.asked += 1


@inner
def step(m: Any, shape: Shape, now: int, may_read: bool, has_beat: bool, ends_burst: bool) -> tuple[int, bool, bool]:
    """Returns whose beat is read, or `NO_BEAT`; whether one is written; and whether a response comes."""
    at, cost, owner = m.answered & _RING - 1, shape.bus_bytes, NO_BEAT
    m.credit = min(m.credit, float(cost)) + m.bytes_per_clock
    reading = m.answered < m.asked and not m.offering and m.read_due[at] <= now and m.credit >= cost
    writing = has_beat and m.credit >= cost
    if reading and writing and m.credit < 2 * cost:
        reading = not m.reads_turn
        writing, m.reads_turn = not reading, reading
    m.credit -= cost * (reading + writing)
    m.offering |= reading
    if m.offering and may_read:
        m.offering, owner = 0, m.read_owner[at]
        m.read_beats[at] -= 1
        m.answered += m.read_beats[at] == 0
    responds = m.responded < m.sent and m.response_due[m.responded & _RING - 1] <= now
    m.responded += responds
    if writing and ends_burst:
        m.response_due[m.sent & _RING - 1] = now + m.write_latency
        m.sent += 1
    return owner, writing, responds
