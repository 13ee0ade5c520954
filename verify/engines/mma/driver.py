"""An MMA job as beats at the ports, and back.

Operand i lies on lane `i % lanes` of tap `i // lanes`, whatever the kernel's size, and window t in block
`t % blocks`. The hardware takes unsigned activations.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.engines.mma.shape import VALUE_BITS, Shape
from dexgen.verify.job import MODES, Ints, Job
from dexgen.verify.program import RESULTS, Beats, Program, Trace, bit_planes, pack, to_signed, top_plane_first
from dexgen.verify.unsigned import unsigned_bias, unsigned_x


def on_lanes(shape: Shape, operands: Ints) -> Ints:
    """(rows, N) operands as (rows, taps, lanes), with zeros on the lanes that are left."""
    spare = shape.taps * shape.lanes - operands.shape[1]
    return np.pad(operands, ((0, 0), (0, spare))).reshape(-1, shape.taps, shape.lanes)


def program(shape: Shape, job: Job, noise: np.random.Generator | None) -> Program:
    """For each filter: its weights a tap a beat, its descriptor, then every window, a tile of blocks at a time."""
    windows, filters = job.shape
    tiles, taps = -(-windows // shape.blocks), -(-job.fan_in // shape.lanes)
    x = np.pad(on_lanes(shape, unsigned_x(job)), ((0, tiles * shape.blocks - windows), (0, 0), (0, 0)))
    w = on_lanes(shape, job.w).reshape(filters, -1).view(np.uint8)
    if noise is not None:
        for ignored in (x[windows:], w[:, job.fan_in :]):
            ignored[...] = noise.integers(0, 256, ignored.shape)

    rows = pack(bit_planes(w.reshape(filters, shape.taps, -1)[:, :taps]).reshape(filters * taps, -1))
    weights = Beats("w", {"group": np.tile(np.arange(taps), filters), "data": rows})
    descriptors = Beats("cfg", {"mode": np.full(filters, MODES.index(job.mode)), "bias": unsigned_bias(job)})
    plane_beats = Beats("x", {"plane": top_plane_first(x.reshape(tiles, -1))})

    beats = Program(results=tiles * filters)
    for k in range(filters):
        beats.send(weights, k * taps, taps)
        beats.send(descriptors, k, 1)
        beats.send(plane_beats)
    return beats


def _by_window(job: Job, by_beat: Ints) -> Ints:
    """(filters * tiles, blocks, ...) as (T, K, ...)."""
    return by_beat.reshape(len(job.w), -1, *by_beat.shape[2:]).swapaxes(0, 1)[: len(job.x)]


def values(shape: Shape, job: Job, trace: Trace) -> NDArray[np.int64]:
    raw = np.stack([trace.channels[RESULTS][f"value_{b}"] for b in range(shape.blocks)], axis=1)
    return to_signed(_by_window(job, raw), VALUE_BITS)


def digits(shape: Shape, job: Job, trace: Trace) -> NDArray[np.int8] | None:
    """What the monitor saw, if it was watched. Transactions are told apart by its own flag."""
    if not (monitor := trace.channels.get("digit")):
        return None
    blocks = np.arange(shape.blocks, dtype=np.uint64)
    p, n = ((monitor[name][:, None] >> blocks & np.uint64(1)).astype(np.int8) for name in "pn")
    rows = _digit_rows(monitor["first"], p + n - 1, len(trace.channels[RESULTS]["clock"]), shape.digits)
    return _by_window(job, rows.swapaxes(1, 2)).astype(np.int8)


def _digit_rows(first: Ints, seen: Ints, transactions: int, length: int) -> NDArray[np.int8]:
    """(transactions, length, ...) from a run of digits. A transaction without exactly `length` is all 2s."""
    starts = np.flatnonzero(first)[:transactions]
    whole = np.flatnonzero(np.diff(starts, append=len(seen)) == length)
    rows = np.full((transactions, length, *seen.shape[1:]), 2, np.int8)
    rows[whole] = seen[starts[whole, None] + np.arange(length)]
    return rows
