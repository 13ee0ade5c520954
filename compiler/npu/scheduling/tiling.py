"""One stage by itself: in tiles of its output, with its filters in batches and its windows in chunks."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from dexgen.compiler.npu.costs import DRAIN_CLOCKS, Work
from dexgen.compiler.npu.scheduling.chunks import LONGEST, chunks_in
from dexgen.compiler.npu.scheduling.demands import Demand, Outline, ladder, round_trips
from dexgen.compiler.npu.scheduling.footprints import Box, Grid, Part, grid_of, part_within, second_bytes, tap_bytes
from dexgen.compiler.npu.scheduling.listing import (
    Buffer,
    Kind,
    Listing,
    View,
    blocks_of,
    second_box,
    source_box,
)
from dexgen.compiler.npu.stages import Image, Storage
from dexgen.npu.shape import Memory


class Reload(enum.Enum):
    """How often constants are loaded."""

    ONCE = enum.auto()
    """The batches of filters come one after another, and each goes through all tiles."""
    EACH_TILE = enum.auto()
    EACH_BLOCK = enum.auto()
    """For the pixels whose sums fit the array, since not even one set of filters fits the SRAM."""
    EACH_PIXEL = enum.auto()
    """And the input for each chunk too, since not even one window fits."""


@dataclass(frozen=True, eq=False)
class Tiles:
    """A stage's output in `down` by `along` tiles."""

    outline: Outline
    down: int
    along: int

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.outline.stage, self.down, self.along)

    @cached_property
    def output_bytes(self) -> int:
        """The most that one sweep gives in one tile."""
        return self.outline.result_bytes(*self.grid.largest)

    @cached_property
    def store_runs(self) -> int:
        return self.outline.store_runs(self.along)

    def box(self, row: int, column: int, image: Image | None = None) -> Box:
        """A tile, or what it reads of `image`."""
        axes = self.grid.reads[image] if image else [(edges[:-1], edges[1:]) for edges in self.grid.edges]
        box = Box(*(range(start[at], stop[at]) for (start, stop), at in zip(axes, (row, column), strict=True)))
        return box if box.size else Box(range(0), range(0))


@dataclass(frozen=True, eq=False)
class Tiling:
    """`batch` sets of filters are in the SRAM together. Each tile has `copies` buffers, so that transfers overlap."""

    first: int
    tiles: Tiles
    reload: Reload
    batch: int = 1
    most: int = LONGEST
    """Elements in a chunk."""
    copies: int = 2

    @property
    def _by_pixel(self) -> bool:
        return self.reload == Reload.EACH_PIXEL

    def _slots(self, resident: Collection[Storage]) -> dict[Image, tuple[int, int]]:
        """The size and number of the buffers for each image that is not in the SRAM."""
        tiles, stage = self.tiles, self.tiles.outline.stage
        several = tiles.down * tiles.along > 1
        if self._by_pixel:
            sizes = dict.fromkeys(stage.inputs, 0)
            for sweep, _ in tiles.outline.kinds:
                for taps in {chunk.taps for chunk in chunks_in(tiles.outline.npu, sweep, self.most)}:
                    width = (taps.columns - 1) * taps.x_step + tap_bytes(sweep, taps.run)
                    size = max(((taps.rows - 1) * taps.y_step + 1) * width, second_bytes(sweep))
                    sizes = {image: max(size, other) for image, other in sizes.items()}
            slots = {image: (size, max(self.copies, 2)) for image, size in sizes.items()}
            slots[stage.output] = max(sweep.output_bytes for sweep, _ in tiles.outline.kinds), self.copies
        else:
            slots = {
                image: (size, self.copies if several else 1) for image, (size, _) in tiles.grid.input_bytes.items()
            }
            slots[stage.output] = tiles.output_bytes, self.copies if several or len(stage.sweeps) > 1 else 1
        return {image: slot for image, slot in slots.items() if image.storage not in resident}

    def _held(self) -> int:
        """The bytes of constants that are in the SRAM together."""
        outline = self.tiles.outline
        (_, chunk, chunked), largest = outline.chunking(self.most), max(outline.set_bytes)
        if self.reload in (Reload.EACH_BLOCK, Reload.EACH_PIXEL):
            return chunk
        all_sets = outline.constant_bytes + len(outline.sets) * max(chunked - largest, 0)
        return min(self.batch * max(largest, chunked), all_sets)

    def demand(self, resident: Collection[Storage], memory: Memory, room: float = math.inf) -> Demand | None:
        """None if it needs over `room` bytes of SRAM."""
        slots, held = self._slots(resident), self._held()
        if (space := held + sum([size * copies for size, copies in slots.values()])) > room:
            return None
        tiles, outline, rate = self.tiles, self.tiles.outline, memory.bytes_per_clock
        stage, count = outline.stage, tiles.down * tiles.along
        work, commands = outline.work(tiles.down, tiles.along, self.most, int(by_pixel := self._by_pixel))
        work = Work(work.clocks + DRAIN_CLOCKS, *work[1:])
        sets, largest = len(outline.sets), max(outline.set_bytes)
        chunks, chunk, _ = outline.chunking(self.most)
        blocks = outline.pixels if by_pixel else count * math.ceil(outline.pixels / count / outline.npu.tile)
        batches = -(-sets // self.batch) if self.reload == Reload.ONCE else 1
        if self.reload == Reload.ONCE:
            weights, swaps = outline.constant_bytes, batches - 1
        elif self.reload == Reload.EACH_TILE:
            weights, swaps = outline.constant_bytes * count, sets * count - 1
        else:
            weights, swaps = outline.constant_bytes * blocks, len(stage.sweeps) * blocks * chunks - 1
        # A chunk is wanted only from the first block on, and is free again as the last block passes it.
        overlapped = 2 * rate * work.clocks / sets / blocks * (1 - 1 / chunks) if held > chunk else 0
        waiting = inputs = 0.0
        least, rounds = memory.latency * round_trips(outline.npu, swaps, commands), batches if count > 1 else 1
        for image, (size, copies) in slots.items():
            if image == stage.output:
                turns = len(stage.sweeps) * (blocks if chunks > 1 or by_pixel else count)
                moved, runs, latency = image.storage.size, tiles.store_runs, memory.latency / 2
            elif by_pixel:
                turns = len(stage.sweeps) * blocks * chunks
                moved, runs, latency = turns * size, turns, memory.latency
            else:
                turns, moved, latency = count * rounds, tiles.grid.input_bytes[image][1] * rounds, memory.latency
                runs = tiles.grid.input_rows[image] * tiles.along * rounds * (tiles.along > 1)
            inputs += moved * (image != stage.output)
            # A buffer takes turns at being computed on and being moved. With one copy, nothing hides the moves.
            queued = latency * round_trips(outline.npu, runs)
            moving = turns * latency + max(moved / rate, queued - turns * latency)
            waiting += moving if copies == 1 and turns > 1 else size / rate + latency
            least = max(least, queued, (work.clocks + moving) / copies)
        stored = stage.output.storage.size * (stage.output in slots)
        opening = min(held, chunk if chunks > 1 and blocks <= 2 else largest)
        return Demand(space, work, weights, inputs, stored, commands, waiting, opening, swaps, held - overlapped, least)

    def emit(self, listing: Listing, resident: Collection[Storage]) -> None:
        tiles, outline, npu = self.tiles, self.tiles.outline, listing.npu
        listing.stage, output = self.first, outline.stage.output
        pools = {
            image: itertools.cycle([Buffer(max(size, 1)) for _ in range(copies)])
            for image, (size, copies) in self._slots(resident).items()
        }
        latest: dict[Image, tuple[Box, View]] = {}

        def view(image: Image, box: Box) -> View:
            if image not in pools:
                return listing.resident(image)
            if image not in latest or latest[image][0] != box:
                latest[image] = box, View.of(next(pools[image]), box)
                listing.move(Kind.LOAD, image, *latest[image])
            return latest[image][1]

        def run(part: Part, tile: tuple[int, int]) -> None:
            sweep, chunks = part.sweep, chunks_in(npu, part.sweep, self.most)
            for block in blocks_of(npu, part, len(chunks), int(self._by_pixel)):
                scope: Hashable = self, {Reload.ONCE: None, Reload.EACH_TILE: tile}.get(self.reload, block)
                results = next(pools[output]) if output in pools else listing.resident(output)
                for chunk in chunks:
                    image, second = sweep.source.image, None
                    source = view(image, source_box(block, chunk) if self._by_pixel else tiles.box(*tile, image))
                    if chunk.end and sweep.second:
                        box = (
                            second_box(block, sweep.second) if self._by_pixel else tiles.box(*tile, sweep.second.image)
                        )
                        second = view(sweep.second.image, box)
                    listing.compute(block, chunk, scope, source, second, results)
                if isinstance(results, Buffer):
                    listing.store_part(block, results)

        batch = self.batch if self.reload == Reload.ONCE else len(outline.sets)
        for start in range(0, len(outline.sets), batch):
            for tile in itertools.product(range(tiles.down), range(tiles.along)):
                for sweep in itertools.chain(*outline.sets[start : start + batch]):
                    run(part_within(sweep, tiles.box(*tile)), tile)


class Tilings:
    """The tilings of one stage that are worth a look, in an SRAM of `room` bytes."""

    def __init__(self, index: int, outline: Outline, memory: Memory, room: int) -> None:
        self._index, self._outline, self._memory, self._room = index, outline, memory, room
        self._tiles: dict[tuple[int, int], Tiles] = {}
        self._known: dict[tuple[frozenset[Storage], int], list[tuple[Tiling, Demand]]] = {}

    def options(self, resident: frozenset[Storage], desperation: int) -> list[tuple[Tiling, Demand]]:
        """With `desperation` 0, tiles of whole rows. With 1, all that keep a window whole, and with 2 the rest.

        The first is given for comparison, and the others only if they could fit.
        """
        if (resident, desperation) not in self._known:
            rooms = itertools.chain([math.inf], itertools.repeat(self._room - sum(each.size for each in resident)))
            self._known[resident, desperation] = [
                (each, demand)
                for each, room in zip(self._tilings(resident, desperation), rooms, strict=False)
                if (demand := each.demand(resident, self._memory, room))
            ]
        return self._known[resident, desperation]

    def least_space(self) -> int:
        """That any of them needs."""
        tilings = (each for desperation in range(3) for each in self._tilings(frozenset(), desperation))
        return min(demand.space for each in tilings if (demand := each.demand((), self._memory)))

    def _cut(self, down: int, along: int) -> Tiles:
        if (down, along) not in self._tiles:
            self._tiles[down, along] = Tiles(self._outline, down, along)
        return self._tiles[down, along]

    def _tilings(self, resident: frozenset[Storage], desperation: int) -> Iterator[Tiling]:
        outline, stage, npu = self._outline, self._outline.stage, self._outline.npu
        largest, sets = max(outline.set_bytes), len(outline.sets)
        chunked = [
            size for part in (24, 48) if (size := max(1, self._room // part // npu.groups // npu.beat) * npu.beat)
        ]
        if desperation == 2:
            for most, copies in itertools.product({*chunked, npu.beat, npu.beat // 4, 1}, (2, 8)):
                if most > 1 or any(sweep.taps.run == 1 for sweep, _ in outline.kinds):
                    yield Tiling(self._index, self._cut(1, 1), Reload.EACH_PIXEL, most=most, copies=copies)
            return
        outside = [image for image in (*stage.inputs, stage.output) if image.storage not in resident]
        reloads = any(image != stage.output for image in outside)
        columns = max(sweep.columns for sweep, _ in outline.kinds)
        enough = self._room // (64 if desperation else 16)
        for along in {*ladder(columns)[::2], columns} if desperation and outside else (1,):
            for down in ladder(stage.output.height) if outside else (1,):
                tiles = self._cut(down, along)
                for copies in (2, 1) if desperation and outside else (2,):
                    # Constants that would not leave room for the next come in chunks too.
                    for most in [LONGEST] * (largest <= self._room // 3) + chunked[:1] * (largest > self._room // 8):
                        batches = [*ladder(sets)[::2], sets] if reloads and down * along > 1 else (1,)
                        for batch in dict.fromkeys(batches):
                            if batch * largest <= self._room:
                                yield Tiling(self._index, tiles, Reload.ONCE, batch, most, copies)
                        if reloads and down * along > 1 and sets > 1:
                            yield Tiling(self._index, tiles, Reload.EACH_TILE, 1, most, copies)
                    for most in dict.fromkeys(chunked[: 1 + desperation]):
                        if largest > 2 * most * npu.groups:
                            yield Tiling(self._index, tiles, Reload.EACH_BLOCK, 1, most, copies)
                sizes = {image: size for image, (size, _) in tiles.grid.input_bytes.items()} | {
                    stage.output: tiles.output_bytes
                }
                if sum(sizes[image] for image in outside) < min(enough, 4096):
                    break
