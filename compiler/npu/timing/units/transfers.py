"""The load engine and the store engine, each with its walker and its queue of bursts. `t` is a record of `TRANSFER`."""

from typing import Any

from dexgen.compiler.npu.timing.units.state import Shape, access, registers
from dexgen.npu.shape import BURST_BEATS, READ_LATENCY
from dexgen.npu.transfers.stores import BURSTS_AHEAD
from dexgen.support.compiled import inner

_WAIT, _CHECK, _BURST = range(3)
_RING = 128
"""More than the bursts that can be in flight."""

ENGINE = registers(
    "taken finished state runs offset address left",
    "bursts cut answered beats write write_ends commands_cut words_asked words_sent",
    burst_offset=_RING,
    burst_address=_RING,
    burst_left=_RING,
    burst_ends=_RING,
    word_due=_RING,
    word_beats=_RING,
    word_ends=_RING,
)


@inner
def is_quiet(e: Any) -> bool:
    return bool(e.taken == e.finished and e.state == _WAIT)


@inner
def walk(e: Any, t: Any, shape: Shape, may_start: bool, may_move: bool) -> tuple[bool, int]:
    """Returns whether command `t` starts, and the beats of a burst that begins. `taken` counts it with its last."""
    if e.state == _WAIT:
        e.state, e.runs = _CHECK if may_start else _WAIT, 0
        return may_start, 0
    if e.state == _CHECK:
        e.offset, e.address = t.offset + e.runs * t.offset_step, t.address + e.runs * t.address_step
        e.state, e.left, e.runs = _BURST, t.run, e.runs + 1
        return False, 0
    if not may_move:
        return False, 0
    most, at = BURST_BEATS * shape.bus_bytes, e.bursts & _RING - 1
    length = min(e.left, most - (e.offset & most - 1))
    ends = length == e.left and e.runs == t.runs
    e.burst_offset[at], e.burst_address[at], e.burst_left[at], e.burst_ends[at] = e.offset, e.address, length, ends
    e.offset, e.address, e.left, e.bursts = e.offset + length, e.address + length, e.left - length, e.bursts + 1
    e.state = _WAIT if ends else _BURST if e.left else _CHECK
    e.taken += ends
    return False, _beats(e.burst_offset[at], length, shape)


@inner
def _beats(offset: int, count: int, shape: Shape) -> int:
    return ((offset & shape.bus_bytes - 1) + count + shape.bus_bytes - 1) // shape.bus_bytes


@inner
def _part(e: Any, shape: Shape) -> tuple[int, int, bool, bool]:
    """Cut off the oldest burst's bytes in one word: their access, beats, and whether they end the burst and command."""
    at = e.cut & _RING - 1
    offset, address = e.burst_offset[at], e.burst_address[at]
    count = min(e.burst_left[at], shape.groups - (offset & shape.groups - 1))
    e.burst_offset[at], e.burst_address[at], e.burst_left[at] = (
        offset + count,
        address + count,
        e.burst_left[at] - count,
    )
    ends = e.burst_left[at] == 0
    e.cut += ends
    return access(address, count, shape), _beats(offset, count, shape), ends, ends and e.burst_ends[at] != 0


@inner
def has_room_to_load(e: Any, shape: Shape) -> bool:
    return bool(e.bursts - e.cut < shape.bursts_in_flight)


@inner
def load(e: Any, shape: Shape, granted: bool, arrives: bool) -> None:
    """Beats gather in a word, which is written from the clock after its last."""
    if granted:
        e.finished += e.write_ends
        e.write = 0
    if arrives:
        at = e.cut & _RING - 1
        e.beats += 1
        lane = e.burst_offset[at] & shape.groups - shape.bus_bytes
        covered = e.beats * shape.bus_bytes - (e.burst_offset[at] & shape.bus_bytes - 1)
        if covered >= e.burst_left[at] or lane + e.beats * shape.bus_bytes == shape.groups:
            e.write, _, _, e.write_ends = _part(e, shape)
            e.beats = 0


@inner
def has_room_to_store(e: Any, shape: Shape) -> bool:
    return bool(e.bursts - e.cut < BURSTS_AHEAD and e.bursts - e.answered < shape.bursts_in_flight)


@inner
def wants_read(e: Any, shape: Shape) -> bool:
    return bool(e.cut < e.bursts and e.words_asked - e.words_sent < shape.words_ahead)


@inner
def beat_of(e: Any, now: int) -> tuple[bool, bool]:
    """Whether the store engine offers a beat, and whether that ends a burst."""
    at = e.words_sent & _RING - 1
    return e.words_sent < e.words_asked and e.word_due[at] <= now, e.word_beats[at] == 1 and e.word_ends[at] != 0


@inner
def store(e: Any, shape: Shape, now: int, granted: bool, sends: bool, answered: bool) -> int:
    """Returns its read of the SRAM, or zero."""
    if sends:
        at = e.words_sent & _RING - 1
        e.word_beats[at] -= 1
        e.words_sent += e.word_beats[at] == 0
    if answered:
        e.finished += e.burst_ends[e.answered & _RING - 1]
        e.answered += 1
    if not granted:
        return 0
    at = e.words_asked & _RING - 1
    read, e.word_beats[at], e.word_ends[at], ends_command = _part(e, shape)
    e.word_due[at] = now + READ_LATENCY + 1
    e.words_asked, e.commands_cut = e.words_asked + 1, e.commands_cut + ends_command
    return read
