"""The compiled loop. Bit i of every word belongs to copy i of the design, which plays its own program.

One kernel serves every netlist, so Numba compiles it once and caches it.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Slots = NDArray[np.uint32]
Integers = NDArray[np.int64]

COPIES = 64
TEAMS = 8
"""Transitions are counted for each eight neighbouring copies, in one byte of a word."""
BURST = 15
"""Clocks before such a byte could overflow: 15 clocks * 2 halves * 8 copies < 256."""

_1, _2, _4, _8, _56 = (np.uint64(n) for n in (1, 2, 4, 8, 56))
_PAIRS, _NIBBLES, _BYTES, _ONES, _BYTE = (
    np.uint64(n) for n in (0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F, 0x0101010101010101, 0xFF)
)
_NONE = np.uint64(0)


class Circuit(NamedTuple):
    values: Words
    kept: int
    high: Slots
    low: Slots
    low_slots: Slots
    """The nets and stored bits that the low half writes."""
    terms: Words
    """For each table, its eight coefficients in algebraic normal form, as all zeros or all ones."""


class Ports(NamedTuple):
    """A channel's fields are a run of bytes, and ``bits`` has the slot of each bit of each byte, or 0."""

    channels: Integers
    """Rows of (valid slot, ready slot, first byte, bytes), inputs first."""
    inputs: int
    results: int
    bits: Slots
    offered: Bytes
    """(copies, bytes): what is on the input fields. A field holds its value between beats."""


class Script(NamedTuple):
    data: Bytes
    runs: Integers
    """Rows of (channel, start in ``data``, beats, bytes a beat)."""
    copies: Integers
    """Rows of the columns below."""


RUN, END, BEAT, OWED, QUIET, PATIENCE, CLOCKS = range(7)


class Seen(NamedTuple):
    """Output beats: rows of (copy, channel, clock), and the bytes of their fields."""

    tags: Integers
    data: Bytes


class Counts(NamedTuple):
    recent: Words
    toggles: NDArray[np.uint32]
    """(nets, teams)"""
    high: Words
    """Half clocks at 1, over all copies."""


def compiled(function: Any) -> Any:
    return njit(cache=True, nogil=True)(function)


@compiled
def _ones_by_byte(word: np.uint64) -> np.uint64:
    word -= (word >> _1) & _PAIRS
    word = (word & _NIBBLES) + ((word >> _2) & _NIBBLES)
    return (word + (word >> _4)) & _BYTES


@compiled
def _ones(word: np.uint64) -> Any:
    return (_ones_by_byte(word) * _ONES) >> _56


@compiled
def _evaluate(values: Words, lookups: Slots, terms: Words) -> None:
    for i in range(len(lookups)):
        a, b, c, t = values[lookups[i, 1]], values[lookups[i, 2]], values[lookups[i, 3]], lookups[i, 4]
        without_c = terms[t, 0] ^ (terms[t, 1] & a) ^ (b & (terms[t, 2] ^ (terms[t, 3] & a)))
        with_c = terms[t, 4] ^ (terms[t, 5] & a) ^ (b & (terms[t, 6] ^ (terms[t, 7] & a)))
        values[lookups[i, 0]] = without_c ^ (c & with_c)


@compiled
def _tick(circuit: Circuit, counts: Counts, counted: np.uint64) -> None:
    """One clock period, from just before the rising edge. Only the copies in ``counted`` are counted."""
    values, recent, high = circuit.values, counts.recent, counts.high
    before = values[circuit.kept : 2 * circuit.kept]
    _evaluate(values, circuit.high, circuit.terms)
    for slot in range(len(recent)):
        recent[slot] += _ones_by_byte((values[slot] ^ before[slot]) & counted)
        high[slot] += _2 * _ones(values[slot] & counted)
    for slot in range(len(before)):
        before[slot] = values[slot]
    _evaluate(values, circuit.low, circuit.terms)
    for slot in circuit.low_slots:
        if slot < len(recent):
            recent[slot] += _ones_by_byte((values[slot] ^ before[slot]) & counted)
            high[slot] += _ones(values[slot] & counted) - _ones(before[slot] & counted)
        before[slot] = values[slot]


@compiled
def _bank(counts: Counts) -> None:
    recent, toggles = counts.recent, counts.toggles
    for slot in range(len(recent)):
        word = recent[slot]
        if word:
            for team in range(TEAMS):
                toggles[slot, team] += (word >> (_8 * np.uint64(team))) & _BYTE
            recent[slot] = 0


@compiled
def _offer(values: Words, ports: Ports, script: Script) -> np.uint64:
    """Put each copy's next beat on its channel. Returns the copies that are still playing."""
    playing = _NONE
    channels, bits, offered = ports.channels, ports.bits, ports.offered
    data, runs, copies = script
    for channel in range(ports.inputs):
        values[channels[channel, 0]] = 0
    for copy in range(len(copies)):
        run, mine = copies[copy, RUN], _1 << np.uint64(copy)
        if run < copies[copy, END] or copies[copy, OWED] > 0:
            playing |= mine
        if run < copies[copy, END]:
            channel, stride = runs[run, 0], runs[run, 3]
            first, start = channels[channel, 2], runs[run, 1] + copies[copy, BEAT] * stride
            values[channels[channel, 0]] |= mine
            for index in range(channels[channel, 3]):
                new = data[start + index] if index < stride else 0
                changed = np.uint64(new ^ offered[copy, first + index])
                if changed:
                    offered[copy, first + index] = new
                    for bit in range(8):
                        values[bits[first + index, bit]] ^= ((changed >> np.uint64(bit)) & _1) * mine
    values[0] = 0  # Bits beyond a field's width landed here.
    return playing


@compiled
def _shake_hands(values: Words, ports: Ports, script: Script, playing: np.uint64, seen: Seen, count: int) -> int:
    """Move the beats that the coming edge moves. Returns the new ``count`` of beats seen."""
    channels, bits, runs, copies = ports.channels, ports.bits, script.runs, script.copies
    for copy in range(len(copies)):
        shift, run = np.uint64(copy), copies[copy, RUN]
        if not (playing >> shift) & _1:
            continue
        copies[copy, QUIET] += 1
        if run < copies[copy, END] and (values[channels[runs[run, 0], 1]] >> shift) & _1:
            copies[copy, QUIET] = 0
            copies[copy, BEAT] += 1
            if copies[copy, BEAT] == runs[run, 2]:
                copies[copy, RUN], copies[copy, BEAT] = run + 1, 0
        for channel in range(ports.inputs, len(channels)):
            if (values[channels[channel, 0]] >> shift) & _1:
                seen.tags[count] = copy, channel, copies[copy, CLOCKS]
                for index in range(channels[channel, 3]):
                    byte = _NONE
                    for bit in range(8):
                        byte |= ((values[bits[channels[channel, 2] + index, bit]] >> shift) & _1) << np.uint64(bit)
                    seen.data[count, index] = byte
                count += 1
                if channel == ports.results:
                    copies[copy, OWED] -= 1
                    if copies[copy, OWED] >= 0:
                        copies[copy, QUIET] = 0
        copies[copy, CLOCKS] += 1
    return count


@compiled
def play(circuit: Circuit, ports: Ports, script: Script, counts: Counts, seen: Seen) -> tuple[int, bool]:
    """Play up to ``BURST`` clocks. Returns the rows written to ``seen``, and whether all copies are done."""
    count, playing = 0, _NONE
    for _ in range(BURST):
        playing = _offer(circuit.values, ports, script)
        if not playing:
            break
        _tick(circuit, counts, playing)
        count = _shake_hands(circuit.values, ports, script, playing, seen, count)
    _bank(counts)
    return count, not playing


@compiled
def idle(circuit: Circuit, counts: Counts, clocks: int) -> None:
    """Run the clock with the inputs as they are, and count the first copy."""
    for clock in range(clocks):
        _tick(circuit, counts, _1)
        if (clocks - 1 - clock) % BURST == 0:
            _bank(counts)


@compiled
def sample(circuit: Circuit, lookups: Slots, outputs: Slots, pins: Bytes) -> None:
    """Look ahead to just after the coming edge, through ``lookups``. ``outputs`` has rows of (net, bit of ``pins``)."""
    _evaluate(circuit.values, lookups, circuit.terms)
    for net, bit in outputs:
        word, byte, mask = circuit.values[net], bit >> 3, 1 << (bit & 7)
        for copy in range(len(pins)):
            pins[copy, byte] = pins[copy, byte] & ~mask | mask * np.int64((word >> np.uint64(copy)) & _1)


@compiled
def drive(circuit: Circuit, inputs: Slots, pins: Bytes, counts: Counts, counted: np.uint64, bank: bool) -> None:
    """One clock period with the inputs in ``pins``. ``bank`` must be set once in each ``BURST``, and at the end."""
    for net, bit in inputs:
        word = _NONE
        for copy in range(len(pins)):
            word |= np.uint64(pins[copy, bit >> 3] >> (bit & 7) & 1) << np.uint64(copy)
        circuit.values[net] = word
    _tick(circuit, counts, counted)
    if bank:
        _bank(counts)
