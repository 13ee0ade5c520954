"""The weight loader, the beat assembler, the sequencer, the three stages behind it and the result latches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import SIGN
from dexgen.compiler.npu.timing.profile import Counts
from dexgen.compiler.npu.timing.units.gatherer import CLOSING, LAST
from dexgen.compiler.npu.timing.units.state import Shape, access, registers
from dexgen.npu.commands import Opcode
from dexgen.npu.shape import BIAS_ROWS, WEIGHT_LATENCY
from dexgen.support.compiled import inner

_DEPTHWISE = int(Opcode.DEPTHWISE)
_SWAP = -1
"""In a stage. A beat's last step that ends its sums is there as the number of beats in which they go out."""
IDLE = 0
MULTIPLYING, AWAITING_WEIGHTS, AWAITING_INPUTS, AWAITING_OUTPUTS = map(
    Counts._fields.index, ("array_clocks", "stall_weights", "stall_inputs", "stall_outputs")
)
"""What the array does in a clock, as the counter that counts it."""

ARRAY = registers(
    "command cutting pixels element digit",
    "occupied reads read slab_due slab_final slab_rows slab_chunks slab_rises fetched",
    "waiting active beats",
    "armed ones steps rows chunks multiply accumulate retire results",
)


@inner
def step(
    a: Any,
    computes: Any,
    planes: NDArray[np.uint8],
    shape: Shape,
    now: int,
    offered: int,
    granted: bool,
    piece: int,
    sums_move: bool,
) -> tuple[bool, bool, int]:
    """Returns whether it takes the command `offered`, whether it takes `piece`, and what it does in this clock."""
    a.results -= sums_move
    advance = a.retire <= 0 or not a.results
    activity, beat_taken, vacated = AWAITING_OUTPUTS, False, False
    if advance:
        a.results += max(a.retire, 0)
        vacated = a.multiply == _SWAP
        a.retire, a.accumulate, a.multiply = a.accumulate, a.multiply, 0
        if not a.armed:
            activity = AWAITING_WEIGHTS if a.cutting or a.occupied else IDLE
            if 0 < a.slab_due <= now:
                a.armed, a.ones, a.rows, a.chunks = 1, a.slab_rises, a.slab_rows, a.slab_chunks
                a.multiply, a.slab_due = _SWAP, 0
        elif a.ones:
            activity, a.ones = AWAITING_WEIGHTS, 0
        elif not a.active:
            activity = AWAITING_INPUTS
        else:
            activity = MULTIPLYING
            if not a.steps:
                a.steps = planes[a.beats] if shape.serial else (a.rows + shape.lanes - 1) // shape.lanes
            a.steps -= 1
            if not a.steps:
                beat_taken, a.multiply, a.armed = True, a.chunks, not a.active & CLOSING
                a.beats += 1

    takes_piece = piece != 0 and not a.waiting
    if takes_piece and piece & LAST:
        a.waiting = piece
    if beat_taken or not a.active:
        a.active, a.waiting = a.waiting, 0

    takes = offered >= 0 and not a.cutting
    a.fetched = granted and a.reads <= 2 and a.slab_final
    if granted:
        a.reads = max(a.reads - 2, 0)
        if not a.reads:
            a.slab_due = now + WEIGHT_LATENCY + 1
    if a.cutting and not a.occupied:
        _start_slab(a, computes[a.command], shape)
    elif vacated:
        a.occupied = 0
    if takes:
        a.command, a.cutting, a.pixels, a.element, a.digit = offered, 1, computes[offered].pixels, 0, 0
    return takes, takes_piece, activity


@inner
def _start_slab(a: Any, c: Any, shape: Shape) -> None:
    rows = min(c.fan_in - a.element, shape.taps if c.opcode == _DEPTHWISE else shape.beat)
    last_pass = a.element + rows == c.fan_in
    tile_done = last_pass and a.digit + 1 == c.digits
    ends = tile_done and c.end != 0
    a.occupied, a.reads, a.read = 1, rows + BIAS_ROWS * (a.element == 0), access(c.weights, c.filters, shape)
    a.slab_rows, a.slab_chunks = rows, ends * ((c.filters + shape.requantizers - 1) // shape.requantizers)
    a.slab_rises = ends and shape.probes_for_sign and c.exits != 0 and c.mode == SIGN
    a.slab_final = tile_done and (a.pixels <= c.tile or (rows == c.fan_in and c.digits == 1))
    a.cutting = not a.slab_final
    a.element = 0 if last_pass else a.element + rows
    a.digit = 0 if tile_done else a.digit + last_pass
    a.pixels -= c.tile * tile_done
