"""The window walker, its two stages, the queue of pieces and the running maximum."""

from typing import Any

from dexgen.compiler.npu.timing.units.state import Shape, access, registers, round_ring
from dexgen.npu.commands import Opcode
from dexgen.npu.gather.top import QUEUE_DEPTH
from dexgen.npu.shape import MOST_TAPS, READ_LATENCY, SLIDING_SIDE
from dexgen.support.compiled import inner

_CONVOLVE, _DEPTHWISE, _MAXIMUM = int(Opcode.CONVOLVE), int(Opcode.DEPTHWISE), int(Opcode.MAXIMUM)
_RING = 8
# A piece is its read, if it has one, and these marks.
_READ = 0xFFFF
VALID, LAST, CLOSING, TAP, _FIRST, _FINAL = (1 << bit for bit in range(16, 22))

GATHERER = registers(
    "command start walking first tile_pixel pixel digit pass_element element kept",
    "found asked issued popped maximum_valid",
    pieces=_RING,
    due=_RING,
)


@inner
def request(g: Any, must_wait: bool) -> int:
    """The piece that may be issued now, or zero."""
    return int(g.asked) if g.issued - g.popped < QUEUE_DEPTH and not (must_wait and g.asked & _FIRST) else 0


@inner
def read_of(piece: int) -> int:
    return piece & _READ


@inner
def head(g: Any, now: int) -> int:
    """The piece that the queue offers, or zero."""
    at = g.popped & _RING - 1
    return int(g.pieces[at]) if g.popped < g.issued and g.due[at] <= now else 0


@inner
def step(
    g: Any, computes: Any, shape: Shape, now: int, offered: int, issues: bool, array_took: bool, maximum_left: bool
) -> tuple[bool, bool]:
    """`offered` is a command's index, or -1. Returns whether it is taken, and whether a command's last piece issues."""
    piece = head(g, now)
    if maximum_left or not g.maximum_valid:
        g.maximum_valid = piece & (TAP | LAST) == TAP | LAST
        g.popped += piece & TAP != 0
    g.popped += array_took
    gathered = issues and g.asked & _FINAL != 0
    if issues:
        at = g.issued & _RING - 1
        g.pieces[at], g.due[at] = g.asked, now + READ_LATENCY + 1
        g.issued += 1
    takes = False
    if issues or not g.asked:
        takes = offered >= 0 and not g.start and not g.walking and not g.found & _FIRST
        g.asked, g.found = g.found, _walk(g, computes[g.command], shape) if g.walking else 0
    if g.start:
        g.walking, g.first = 1, _FIRST
        g.tile_pixel = g.pixel = g.digit = g.pass_element = g.element = g.kept = 0
    g.start = takes
    if takes:
        g.command = offered
    return takes, gathered


@inner
def _walk(g: Any, c: Any, shape: Shape) -> int:
    """The next piece: as long as the run, the beat and the word allow. A window that slides skips `kept` columns."""
    convolve, maximum = c.opcode == _CONVOLVE, c.opcode == _MAXIMUM
    span = shape.beat if convolve else shape.taps
    pass_end = min(g.pass_element + span, c.fan_in)
    tap, byte, elements, count = g.element, 0, 1, c.filters
    if convolve:
        tap = g.element // c.run
        byte = g.element - tap * c.run
        count = elements = min(c.run - byte, pass_end - g.element, shape.groups)
    r, ky = g.pixel // c.columns, tap // c.taps
    x = c.x + (g.pixel - r * c.columns) * c.source_pixel_step + (tap - ky * c.taps) * c.tap_step + byte
    length = min(x + count, c.row_bytes) - max(x, 0)
    piece = VALID | g.first | TAP * maximum
    if length > 0 and 0 <= c.y + r * c.y_step + ky * c.tap_y_step < c.height:
        row = round_ring(c.source_row + r * c.source_row_step + ky * c.tap_row_step, c.source_ring)
        piece |= access(c.source_base + row + max(x, 0), length, shape)

    g.first = 0
    g.element += elements + g.kept * (g.element % SLIDING_SIDE == SLIDING_SIDE - 1)
    if g.element < pass_end:
        return int(piece)
    last_pass = pass_end == c.fan_in
    piece |= LAST * (last_pass or not maximum)
    g.pixel += 1
    g.kept = 0
    tile = 1 if maximum else c.pixels if c.fan_in <= span and c.digits == 1 else c.tile
    if g.pixel == c.pixels or g.pixel == g.tile_pixel + tile:
        piece |= CLOSING
        g.pass_element = 0 if last_pass else pass_end
        g.digit += last_pass
        if last_pass and (maximum or g.digit == c.digits):
            g.tile_pixel, g.digit, g.walking = g.pixel, 0, g.pixel < c.pixels
            piece |= _FINAL * (g.pixel == c.pixels)
        g.pixel = g.tile_pixel
    elif c.opcode == _DEPTHWISE and c.fan_in == MOST_TAPS and c.taps == SLIDING_SIDE and g.pixel < (r + 1) * c.columns:
        g.kept = 2 if c.source_pixel_step == c.tap_step else int(c.source_pixel_step == 2 * c.tap_step)
    g.element = g.pass_element + g.kept
    return int(piece)
