"""Every byte that each command touches, against its last writer and readers. The arena's bytes follow the SRAM's."""

import enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.commands import Opcode, Region
from dexgen.npu.shape import BIAS_ROWS, SCALE_ROWS, TABLE_BYTES, Npu
from dexgen.support.compiled import inner, kernel

Ints = NDArray[np.int64]

CODES = 4
"""A command's code is its list, plus this many times the count of that list at which it has finished."""
_COMPUTE, _LOAD, _STORE = range(3)
HOST = _STORE
"""The code of a store that has finished from the start."""
CONSTANT = 0
_CONVOLVE, _MAXIMUM, _ARENA = int(Opcode.CONVOLVE), int(Opcode.MAXIMUM), int(Region.ARENA)


class Fault(enum.IntEnum):
    INVALID = 1
    """The NPU would stop with an error of its own."""
    DEADLOCK = 2
    UNWRITTEN = 3
    RACE = 4
    """Two commands use a byte, one writes it, and no wait says which comes first."""
    OVERLAP = 5
    """A byte holds another tensor than the one that is wanted."""


_INVALID, _UNWRITTEN, _RACE, _OVERLAP = map(np.int64, (Fault.INVALID, Fault.UNWRITTEN, Fault.RACE, Fault.OVERLAP))


class State(NamedTuple):
    groups: int
    sram_bytes: int
    writers: NDArray[np.int32]
    """For each byte, a code or else zero."""
    tags: NDArray[np.int32]
    """The tensor that it holds."""
    readers: NDArray[np.int32]
    """The code of the last transfer that read it."""
    users: NDArray[np.int32]
    """And of the last compute."""
    found: Ints
    """The first `Fault`, its byte, and the other command's code or the byte's tag."""


def blank(npu: Npu, arena_bytes: int) -> State:
    writers, tags, readers, users = (np.zeros(npu.sram_bytes + arena_bytes, np.int32) for _ in range(4))
    return State(npu.groups, npu.sram_bytes, writers, tags, readers, users, np.zeros(3, np.int64))


@kernel()
def follow(
    order: Ints,
    computes: Any,
    transfers: Any,
    loads: int,
    stages: Ints,
    written: Ints,
    readable: NDArray[np.bool_],
    state: State,
) -> int:
    """The first row of `order` that has a hazard, or -1."""
    for step in range(len(order)):
        which, index, known, early = order[step, 0], order[step, 1], order[step, 2:5], order[step, 5:]
        code = (index + 1) * CODES + which
        if which == _COMPUTE:
            c, stage = computes[index], stages[index]
            _pixels(c, code, known, readable[stage], written[stage], state)
            if c.opcode != _MAXIMUM:  # After the writes, since it reads these for as long as it runs.
                _constants(c, code, early, readable[-1], state)
        else:
            _transfer(transfers[index + loads * (which == _STORE)], code, known, readable[-1, :0], state)
        if state.found[0]:
            return step
    return -1


@inner
def _transfer(t: Any, code: int, known: Ints, anything: NDArray[np.bool_], state: State) -> None:
    for run in range(t.runs):
        source, target = state.sram_bytes + t.offset + run * t.offset_step, t.address + run * t.address_step
        if code % CODES == _STORE:
            source, target = target, source
        if t.region == _ARENA:
            _read(source, t.run, code, known, anything, state)
        _write(target, t.run, code, known, state)
        for byte in range(t.run):
            state.tags[target + byte] = state.tags[source + byte] if t.region == _ARENA else CONSTANT


@inner
def _pixels(c: Any, code: int, known: Ints, readable: NDArray[np.bool_], tag: int, state: State) -> None:
    """A pixel's reads all come before its write, but a later pixel's need not come after it."""
    convolve = c.opcode == _CONVOLVE
    requantized = c.end and c.opcode != _MAXIMUM and not c.raw
    for pixel in range(c.pixels):
        r, column = pixel // c.columns, pixel % c.columns
        kx = ky = 0
        for element in range(0, c.fan_in, c.run if convolve else 1):
            x, y = c.x + column * c.source_pixel_step + kx * c.tap_step, c.y + r * c.y_step + ky * c.tap_y_step
            stop = min(x + (min(c.run, c.fan_in - element) if convolve else c.filters), c.row_bytes)
            if 0 <= y < c.height:
                row = _wrapped(c.source_row + r * c.source_row_step + ky * c.tap_row_step, c.source_ring)
                _read(c.source_base + row + max(x, 0), stop - max(x, 0), code, known, readable, state)
            kx, ky = (kx + 1, ky) if kx + 1 < c.taps else (0, ky + 1)
        if requantized and c.combine:
            row = c.second_base + _wrapped(c.second_row + r * c.second_row_step, c.second_ring)
            count = 1 if c.second_is_shared else c.filters
            _read(row + column * c.second_pixel_step, count, code, known, readable, state)
        if c.end:
            row = c.output_base + _wrapped(c.output_row + r * c.output_row_step, c.output_ring)
            start, count = row + column * c.output_pixel_step, c.filters * (4 if c.raw and c.opcode != _MAXIMUM else 1)
            _write(start, count, code, known, state)
            for byte in range(start, min(start + count, state.sram_bytes)):
                state.tags[byte] = tag


@inner
def _constants(c: Any, code: int, early: Ints, readable: NDArray[np.bool_], state: State) -> None:
    for row in range(c.digits * (BIAS_ROWS + c.fan_in)):
        _read(c.weights + row * state.groups, c.filters, code, early, readable, state)
    if c.end and not c.raw:
        for row in range(SCALE_ROWS):
            _read(c.scales + row * state.groups, c.filters, code, early, readable, state)
        _read(c.table, TABLE_BYTES * c.lookup, code, early, readable, state)


@inner
def _wrapped(offset: int, ring: int) -> int:
    return offset % ring if 0 < ring <= offset else offset


@inner
def _read(start: int, count: int, code: int, known: Ints, readable: NDArray[np.bool_], state: State) -> None:
    """An empty `readable` allows any tensor."""
    computing = code % CODES == _COMPUTE
    if computing and count > 0 and start + count > state.sram_bytes:
        return _note(state.found, _INVALID, start, code)
    writers, tags, marks = (
        state.writers[start:],
        state.tags[start:],
        (state.users if computing else state.readers)[start:],
    )
    checked = -1
    for i in range(count):
        if writers[i] != checked:
            checked = writers[i]
            if checked == 0 or checked // CODES > known[checked % CODES]:
                return _note(state.found, _RACE if checked else _UNWRITTEN, start + i, checked)
        if computing and not readable[np.uint32(tags[i])]:
            return _note(state.found, _OVERLAP, start + i, tags[i] + 0)
        marks[i] = code
    return None


@inner
def _write(start: int, count: int, code: int, known: Ints, state: State) -> None:
    """Each list reads and writes in order, so only the other two can race with it."""
    if code % CODES == _COMPUTE and start + count > state.sram_bytes:
        return _note(state.found, _INVALID, start, code)
    writers, readers, users = state.writers[start:], state.readers[start:], state.users[start:]
    for i in range(count):
        for other in (writers[i] + 0, readers[i] + 0, users[i] + 0):
            if other % CODES != code % CODES and other // CODES > known[other % CODES]:
                return _note(state.found, _RACE, start + i, other)
        writers[i] = code
    return None


@inner
def _note(found: Ints, fault: np.int64, address: int, other: int) -> None:
    if not found[0]:
        found[0], found[1], found[2] = fault, address, other
