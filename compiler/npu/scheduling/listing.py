"""Commands in one order that is right, on buffers that have no addresses yet."""

from __future__ import annotations

import enum
import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dexgen.compiler.npu.costs import COMMAND_CLOCKS, sweep_work
from dexgen.compiler.npu.scheduling.chunks import Chunk, block_shape, evenly, pack, weight_bytes
from dexgen.compiler.npu.scheduling.footprints import Box, Part, overlap, second_bytes, tap_bytes, valid_box, whole
from dexgen.compiler.npu.stages import Access, Filters, Image, Storage
from dexgen.npu.commands import SIZE_BITS, Opcode, Region
from dexgen.npu.shape import SCALE_ROWS, Npu

MOST_PIXELS = (1 << SIZE_BITS) - 1
_PIECE_BYTES = 9000
"""A longer transfer is cut up, so that it can start when part of its place is free, and hold up no urgent one."""
_CONSTANT_ALIGNMENT = 64


class Kind(enum.IntEnum):
    """The three lists of a program."""

    COMPUTE = 0
    LOAD = 1
    STORE = 2


class Place(enum.Enum):
    SRAM = enum.auto()
    ARENA = enum.auto()
    NETWORK = enum.auto()


@dataclass(eq=False)
class Buffer:
    """It is in use from command `first` of the listing to command `last`."""

    size: int
    place: Place = Place.SRAM
    holds_constants: bool = False
    address: int = -1
    first: int = -1
    last: int = -1


class Extent(NamedTuple):
    buffer: Buffer
    start: int
    stop: int


@dataclass(eq=False)
class Command:
    """Each field in `bases` is an offset from its buffer's address. `reads` and `writes` may cover too much."""

    kind: Kind
    stage: int
    fields: dict[str, int]
    bases: dict[str, Buffer]
    reads: list[Extent]
    writes: list[Extent]
    clocks: float = 0
    """Of a compute, by formula."""


class View(NamedTuple):
    """An image in a buffer: from row `y` and byte `x` on, in a ring of `rows` rows of `pitch` bytes."""

    buffer: Buffer
    rows: int
    pitch: int
    y: int = 0
    x: int = 0

    @classmethod
    def of(cls, buffer: Buffer, box: Box) -> View:
        return cls(buffer, max(len(box.rows), 1), max(len(box.span), 1), box.rows.start, box.span.start)

    def offset(self, y: int) -> int:
        return (y - self.y) % self.rows * self.pitch

    def turns(self, rows: range) -> list[range]:
        """`rows`, cut where the ring ends."""
        room = self.rows - (rows.start - self.y) % self.rows
        return [piece for piece in (rows[:room], rows[room : self.rows]) if piece]

    def extents(self, rows: range) -> list[Extent]:
        return [Extent(self.buffer, at := self.offset(t.start), at + len(t) * self.pitch) for t in self.turns(rows)]


@dataclass
class Constants:
    """All that programs load from the network's own file, with equal things stored once."""

    _buffers: dict[bytes, Buffer] = field(default_factory=dict)
    _packed: dict[tuple[Filters, Chunk], Buffer] = field(default_factory=dict)

    def holding(self, content: bytes) -> Buffer:
        return self._buffers.setdefault(content, Buffer(len(content), Place.NETWORK))

    def laid_out(self, listings: Sequence[Listing]) -> bytes:
        """Those that `listings` load, which now get their addresses."""
        used = {command.bases.get("offset") for listing in listings for command in listing.commands}
        laid = bytearray()
        for content, buffer in self._buffers.items():
            if buffer in used:
                buffer.address = len(laid)
                laid += content + bytes(-len(content) % _CONSTANT_ALIGNMENT)
        return bytes(laid)

    def of_chunk(self, npu: Npu, filters: Filters, chunk: Chunk) -> Buffer:
        if (filters, chunk) not in self._packed:
            self._packed[filters, chunk] = self.holding(pack(npu, filters, chunk))
        return self._packed[filters, chunk]


def blocks_of(npu: Npu, part: Part, chunks: int, tile: int = 0) -> list[Part]:
    """`part` as the pixels of computes. Those of a window in several chunks must fit the array's tile."""
    most = tile or (npu.tile if chunks > 1 else MOST_PIXELS)
    if part.pixels <= most:
        return [part] if part.pixels else []
    first, *others = part.blocks(*block_shape(len(part.rows), len(part.columns), most))
    # Weights can be loaded behind the first block and the last, so a short one goes between them.
    return [first, *sorted(others, key=lambda block: block.pixels)] if chunks > 1 else [first, *others]


def source_box(part: Part, chunk: Chunk) -> Box:
    """What it reads, less the padding."""
    sweep, taps = part.sweep, chunk.taps
    moved = sweep.source._replace(y=sweep.source.y + chunk.y, x=sweep.source.x + chunk.x)
    height, width = (taps.rows - 1) * taps.y_step + 1, (taps.columns - 1) * taps.x_step + tap_bytes(sweep, taps.run)
    box = Box(*map(overlap, part.box(moved, height, width), valid_box(sweep)))
    return box if box.size else Box(range(0), range(0))


def second_box(part: Part, second: Access) -> Box:
    return part.box(second, 1, second_bytes(part.sweep))


class Listing:
    """Commands, as they are added for `stage`. `outside` has the buffers in the arena that all programs share."""

    def __init__(self, npu: Npu, constants: Constants, outside: Mapping[Storage, Buffer]) -> None:
        self.npu, self.stage = npu, 0
        self.commands: list[Command] = []
        self.buffers: list[Buffer] = []
        """Those that need an address, in the order of their first use."""
        self._constants, self._outside = constants, dict(outside)
        self._inside: dict[Storage, Buffer] = {}
        self._loaded: dict[Hashable, Buffer] = {}
        self._work = functools.cache(functools.partial(sweep_work, npu))

    def resident(self, image: Image) -> View:
        """An image that stays in the SRAM whole."""
        return View.of(self._inside.setdefault(image.storage, Buffer(image.storage.size)), whole(image))

    def external(self, image: Image) -> View:
        storage = image.storage
        if storage not in self._outside:
            given = storage.content
            self._outside[storage] = self._constants.holding(given) if given else Buffer(storage.size, Place.ARENA)
        return View.of(self._outside[storage], whole(image))

    def _add(self, command: Command) -> None:
        for buffer in command.bases.values():
            if buffer.first < 0 and buffer.address < 0:
                buffer.first = len(self.commands)
                self.buffers.append(buffer)
            buffer.last = len(self.commands)
        self.commands.append(command)

    def transfer(self, kind: Kind, inside: Extent, outside: Extent, run: int, steps: tuple[int, int]) -> None:
        """Runs of `run` bytes that fill `inside`, and start `outside`. `steps` are those of the two."""
        runs = (inside.stop - inside.start - run) // steps[0] + 1
        if steps == (run, run):
            run, runs = run * runs, 1
        together, piece = max(1, _PIECE_BYTES // run), evenly(run, _PIECE_BYTES, _CONSTANT_ALIGNMENT)
        for first in range(0, runs, together):
            for byte in range(0, run, piece):
                count, length = min(together, runs - first), min(piece, run - byte)
                near, far = (
                    Extent(own.buffer, at := own.start + first * step + byte, at + (count - 1) * step + length)
                    for own, step in zip((inside, outside), steps, strict=True)
                )
                fields = {
                    "opcode": Opcode.LOAD if kind == Kind.LOAD else Opcode.STORE,
                    "region": Region.ARENA if far.buffer.place == Place.ARENA else Region.NETWORK,
                    "address": near.start,
                    "offset": far.start,
                    "run": length,
                    "runs": count,
                    "address_step": steps[0] * (count > 1),
                    "offset_step": steps[1] * (count > 1),
                }
                read, written = (far, near) if kind == Kind.LOAD else (near, far)
                bases = {"address": near.buffer, "offset": far.buffer}
                self._add(Command(kind, self.stage, fields, bases, [read], [written]))

    def move(self, kind: Kind, image: Image, box: Box, view: View) -> None:
        """Load or store `box`, whose bytes fill the rows of `view`."""
        outside = self.external(image)
        for rows in view.turns(box.rows) if box.size else ():
            start = outside.offset(rows.start) + box.span.start
            far = Extent(outside.buffer, start, start)
            self.transfer(kind, view.extents(rows)[0], far, view.pitch, (view.pitch, outside.pitch))

    def store_part(self, part: Part, buffer: Buffer) -> None:
        """Store results that lie one after another in `buffer`."""
        out, size = part.sweep.output, part.sweep.output_bytes
        (y, x), outside = part.corner(out), self.external(out.image)
        start, row, down = outside.offset(y) + x, len(part.columns) * size, out.y_step * outside.pitch
        if len(part.columns) == 1 or out.x_step == size:
            lines, run, step = 1, row, max(down, row)
        else:
            lines, run, step = 1 if down == len(part.columns) * out.x_step else len(part.rows), size, out.x_step
        each = part.pixels * size // lines
        for line in range(lines):
            far = Extent(outside.buffer, start + line * down, 0)
            self.transfer(Kind.STORE, Extent(buffer, line * each, (line + 1) * each), far, run, (run, step))

    def _constants_of(self, filters: Filters, chunk: Chunk, scope: Hashable) -> Buffer:
        """In the SRAM. They are loaded once for each `scope`."""
        if (key := (filters, chunk, scope)) not in self._loaded:
            stored = self._constants.of_chunk(self.npu, filters, chunk)
            self._loaded[key] = buffer = Buffer(size := stored.size, holds_constants=True)
            self.transfer(Kind.LOAD, Extent(buffer, 0, size), Extent(stored, 0, size), size, (size, size))
        return self._loaded[key]

    def compute(
        self, part: Part, chunk: Chunk, scope: Hashable, source: View, second: View | None, output: View | Buffer
    ) -> None:
        """One command. With a buffer for `output`, the results fill that one after another."""
        sweep, taps, tiles = part.sweep, chunk.taps, -(-part.pixels // self.npu.tile)
        command = Command(Kind.COMPUTE, self.stage, dict(sweep.settings), {}, [], [])
        fields, down, along = command.fields, len(part.rows) > 1, len(part.columns) > 1

        def place(name: str, view: View, access: Access, y: int, x: int, rows: range) -> list[Extent]:
            command.bases[f"{name}_base"] = view.buffer
            fields[f"{name}_base"], fields[f"{name}_ring"] = x - view.x, view.rows * view.pitch
            fields[f"{name}_row"] = view.offset(y)
            fields[f"{name}_row_step"] = access.y_step % view.rows * view.pitch
            fields[f"{name}_pixel_step"] = access.x_step * along
            return view.extents(rows)

        box, (y, x) = source_box(part, chunk), part.corner(sweep.source)
        y, x = y + chunk.y, x + chunk.x
        command.reads += place("source", source, sweep.source, y, box.span.start if box.size else source.x, box.rows)
        fields.update(opcode=sweep.opcode, pixels=part.pixels, columns=len(part.columns), filters=sweep.count)
        fields.update(fan_in=taps.fan_in, digits=len(chunk.digits), tile=-(-part.pixels // tiles))
        fields.update(begin=chunk.begin, end=chunk.end, run=taps.run, taps=taps.columns)
        if box.size:
            fields.update(x=x - box.span.start, row_bytes=len(box.span), tap_step=taps.x_step * (taps.columns > 1))
            fields.update(y=y - box.rows.start, height=len(box.rows), y_step=sweep.source.y_step * down)
            fields.update(
                tap_y_step=taps.y_step * (taps.rows > 1), tap_row_step=taps.y_step % source.rows * source.pitch
            )
        else:
            fields["source_pixel_step"] = 0

        if filters := sweep.filters:
            constants = command.bases["weights"] = self._constants_of(filters, chunk, scope)
            command.reads.append(Extent(constants, 0, constants.size))
            fields["weights"] = 0
            if chunk.end and filters.multiplier is not None:
                command.bases["scales"], fields["scales"] = constants, weight_bytes(self.npu, chunk)
            if chunk.end and filters.table:
                command.bases["table"] = constants
                fields.update(lookup=1, table=fields["scales"] + SCALE_ROWS * self.npu.groups)
        if chunk.end and sweep.second and second:
            rows = second_box(part, sweep.second).rows
            command.reads += place("second", second, sweep.second, *part.corner(sweep.second), rows)
        if chunk.end and isinstance(output, View):
            rows = part.box(sweep.output, 1, 1).rows
            command.writes += place("output", output, sweep.output, *part.corner(sweep.output), rows)
        elif chunk.end and isinstance(output, Buffer):
            packed, rows = sweep.output._replace(y_step=1, x_step=sweep.output_bytes), range(len(part.rows))
            view = View(output, len(rows), len(part.columns) * sweep.output_bytes)
            command.writes += place("output", view, packed, 0, 0, rows)
        share = taps.fan_in * len(chunk.digits) / (sweep.taps.fan_in * (filters.digits if filters else 1))
        command.clocks = share * self._work(sweep, part.pixels).clocks + COMMAND_CLOCKS * (1 - share)
        self._add(command)
