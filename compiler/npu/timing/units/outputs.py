"""The output unit: its constants, its second operand, the requantizers' stages and the write register."""

from typing import Any

from dexgen.compiler.npu.timing.units.state import Shape, access, registers, round_ring
from dexgen.npu.commands import Opcode
from dexgen.npu.output.lane import LANE_STAGES
from dexgen.npu.output.second import PIXELS_AHEAD
from dexgen.npu.shape import READ_LATENCY, SCALE_ROWS, TABLE_BYTES, TABLE_ROW_BYTES
from dexgen.support.compiled import inner

_MAXIMUM = int(Opcode.MAXIMUM)
_RAW_BYTES = 4
# A beat in the stages is the write that it completes, if it does, and these marks.
_WRITE, _BEAT, _COMMAND_ENDS = 0xFFFF, 1 << 16, 1 << 17
_SECOND, _CONSTANT = 1, 2
_ARRIVING = 2 * READ_LATENCY

OUTPUTS = registers(
    "command busy pixel chunk chunks has_weights has_inputs in_stages write",
    "read read_owner owners constants_asked constants_answered",
    "seconds_wanted seconds_asked seconds_arrived seconds_used second_chunk second_valid",
    stages=LANE_STAGES,
)


@inner
def is_idle(o: Any) -> bool:
    return not (o.in_stages or o.write or o.busy)


@inner
def write_of(o: Any) -> int:
    return int(o.write & _WRITE)


@inner
def step(
    o: Any,
    computes: Any,
    shape: Shape,
    offered: int,
    released: bool,
    read_granted: bool,
    sums_valid: bool,
    maximum_valid: bool,
) -> tuple[bool, bool, bool]:
    """Returns whether it takes the command `offered`, whether it takes sums or maxima, and whether one finishes."""
    c, was_busy = computes[o.command], o.busy != 0
    finished, maximum = o.write & _COMMAND_ENDS != 0, c.opcode == _MAXIMUM
    direct, moves, beat = maximum or c.raw != 0, False, 0
    if was_busy and not c.end:
        if not (o.in_stages or o.write) and o.has_weights and o.has_inputs:
            finished, o.busy = True, 0
    elif was_busy:
        if direct:
            moves = not o.in_stages and (maximum_valid if maximum else sums_valid)
        else:
            moves = sums_valid and (o.second_valid != 0 or not c.combine)
        if moves:
            beat = _beat(o, c, shape)
    if was_busy and not o.busy:
        o.has_weights -= not maximum
        o.has_inputs -= 1
    leaving = o.stages[LANE_STAGES - 1]  # A write goes ahead of all else at the SRAM, so the stages never wait.
    for index in range(LANE_STAGES - 1, 0, -1):
        o.stages[index] = o.stages[index - 1]
    o.stages[0] = 0 if direct else beat
    o.in_stages += (moves and not direct) - (leaving != 0)
    o.write = leaving if leaving & _WRITE else beat * direct

    new, constants = computes[max(offered, 0)], 0
    if offered >= 0 and new.end and not new.raw and new.opcode != _MAXIMUM:
        constants = SCALE_ROWS + new.lookup * TABLE_BYTES // TABLE_ROW_BYTES
    takes = offered >= 0 and released and not was_busy and o.constants_answered == constants

    o.owners = o.owners << 2 & (1 << _ARRIVING + 2) - 1 | o.read_owner * read_granted
    if read_granted or not o.read:
        o.read = 0
        if o.seconds_asked < min(o.seconds_wanted, o.seconds_used + PIXELS_AHEAD):
            r = o.seconds_asked // c.columns
            row = c.second_base + round_ring(c.second_row + r * c.second_row_step, c.second_ring)
            address = row + (o.seconds_asked - r * c.columns) * c.second_pixel_step
            o.read, o.read_owner = access(address, 1 if c.second_is_shared else c.filters, shape), _SECOND
            o.seconds_asked += 1
        elif o.constants_asked < constants:
            row = o.constants_asked - SCALE_ROWS
            address, count = (
                (new.scales, new.filters) if row < 0 else (new.table + row * TABLE_ROW_BYTES, TABLE_ROW_BYTES)
            )
            o.read, o.read_owner = access(address, count, shape), _CONSTANT
            o.constants_asked += 1
    if moves or not o.second_valid:
        o.second_valid = o.seconds_used < o.seconds_arrived
        o.second_chunk += o.second_valid
        if o.second_valid and o.second_chunk == o.chunks:
            o.second_chunk = 0
            o.seconds_used += 1
    o.seconds_arrived += o.owners >> _ARRIVING == _SECOND
    o.constants_answered += o.owners >> _ARRIVING == _CONSTANT

    if takes:
        o.command, o.busy, o.pixel, o.constants_asked, o.constants_answered = offered, 1, 0, 0, 0
        o.chunks = 1 if new.opcode == _MAXIMUM else (new.filters + shape.requantizers - 1) // shape.requantizers
        o.seconds_wanted = new.pixels if constants and new.combine else 0
        o.seconds_asked = o.seconds_arrived = o.seconds_used = 0
    return takes, moves, finished


@inner
def _beat(o: Any, c: Any, shape: Shape) -> int:
    raw, first, beat = c.raw and c.opcode != _MAXIMUM, o.chunk * shape.requantizers, _BEAT
    o.chunk += 1
    if raw or o.chunk == o.chunks:
        r = o.pixel // c.columns
        row = c.output_base + round_ring(c.output_row + r * c.output_row_step, c.output_ring)
        address = row + (o.pixel - r * c.columns) * c.output_pixel_step + raw * _RAW_BYTES * first
        beat |= access(address, _RAW_BYTES * min(shape.requantizers, c.filters - first) if raw else c.filters, shape)
    if o.chunk == o.chunks:
        o.chunk = 0
        o.pixel += 1
        if o.pixel == c.pixels:
            o.busy, beat = 0, beat | _COMMAND_ENDS
    return beat
