"""The constants of a shell that its hardware, its driver and its users all need."""

from __future__ import annotations

import importlib
import json
import zlib
from dataclasses import dataclass

from dexgen.codes import PLANES
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.shell.adapters import Feed
from dexgen.widths import power_of_two

SHELL_FORMAT = 1
"""Of the register map and the streams. It is part of the IDENTITY register."""
KERNEL = 3
TAPS = KERNEL * KERNEL
MAX_STRIDE = 3
MAX_STEPS = 8
STEP_BITS = 3
SIZE_BITS = 16
MAX_SIZE = 2**SIZE_BITS - 1
VECTOR_BYTES = 8
"""What the front end takes or gives in a clock, and the size of a raw result."""
RAW_VALUE_BITS = 48
RESCALE_BITS, RESCALE_SHIFT_BITS = 16, 5
LINE_BANKS = 4
_MOST_REQUANTIZERS = 4
_USUAL_STEPS = 4  # The clocks that a window takes on a fast engine.


def feed_of(design: Design) -> Feed:
    """The order in which the engine of `design` takes its windows."""
    feed: Feed = importlib.import_module(f"dexgen.shell.adapters.{design.engine}").feed(design)
    return feed


@dataclass(frozen=True)
class Shape:
    """The activation buffer is nine banks, one for each tap, so a whole window's plane is read in a clock.

    A *slice* is the channels of one beat. A pixel takes a power of two of a bank's `places`, a slice in each.
    A bank is `columns` memories; a slice's planes lie in different ones, so that they are written together.
    """

    design: Design
    feed: Feed
    bus_bytes: int

    @classmethod
    def of(cls, design: Design) -> Shape:
        shape = cls(design, feed_of(design), int(design.choice("bus")) // 8)
        widest = max(2, shape.columns * (MAX_STEPS if shape.feed.parallel else 1))
        if shape.places < widest:
            least = -(-TAPS * widest * shape.bus_bytes // 1024)
            raise BadInput(f"buffer_kib must be at least {least} for this design, to hold its widest window")
        return shape

    @property
    def identity(self) -> int:
        return zlib.crc32(json.dumps([SHELL_FORMAT, self.design.as_dict()]).encode())

    @property
    def lanes(self) -> int:
        """The largest fan-in."""
        return self.design.groups * self.design.lanes

    @property
    def planes(self) -> int:
        """The parts in which a byte is stored."""
        return 1 if self.feed.parallel else PLANES

    @property
    def digit_bits(self) -> int:
        return PLANES // self.planes

    @property
    def slice_bits(self) -> int:
        """One plane of a slice, which is a memory's word."""
        return self.bus_bytes * self.digit_bits

    @property
    def slices(self) -> int:
        """The slices that one bank gives in a clock."""
        return -(-self.lanes // (TAPS * self.bus_bytes))

    @property
    def columns(self) -> int:
        return power_of_two(self.slices)

    @property
    def places(self) -> int:
        row_bytes = TAPS * self.columns * self.bus_bytes
        return self.design.integer("buffer_kib") * 1024 // row_bytes * self.columns

    @property
    def place_bits(self) -> int:
        """With room for the first place past the end, and for a window that hangs over it."""
        return self.places.bit_length() + 2

    @property
    def planes_written(self) -> int:
        """The planes of a beat that are stored in one clock."""
        return min(self.columns, self.planes)

    @property
    def line_depth(self) -> int:
        """Vectors in each of the front end's banks."""
        return self.design.integer("front_end_kib") * 1024 // (LINE_BANKS * VECTOR_BYTES)

    @property
    def requantizers(self) -> int:
        """Enough to keep up with the engines when every slot is in use, within a limit."""
        wanted = -(-self.feed.slots * self.design.outputs // _USUAL_STEPS)
        return min(power_of_two(wanted), power_of_two(self.feed.slots), _MOST_REQUANTIZERS)

    @property
    def scale_rows(self) -> int:
        return self.design.outputs * -(-self.feed.slots // self.requantizers)

    @property
    def queue_depth(self) -> int:
        """Windows whose results can wait for the requantizers: enough that a paced engine is never held back."""
        return power_of_two(max(8, 2 * self.feed.tile))

    def beats(self, channels: int) -> int:
        """The beats of one pixel, or of one of its parts."""
        return -(-channels // self.bus_bytes)

    def part_places(self, channels: int) -> int:
        return power_of_two(min(self.beats(channels), self.slices))
