"""Consecutive stages that run in turn on stripes of rows, so that only a ring of rows lies between them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dexgen.compiler.npu.costs import DRAIN_CLOCKS, Work
from dexgen.compiler.npu.scheduling.demands import Demand, Outline, total
from dexgen.compiler.npu.scheduling.footprints import Box, Ints, part_within
from dexgen.compiler.npu.scheduling.listing import Buffer, Kind, Listing, View, blocks_of, chunks_in
from dexgen.compiler.npu.stages import Image, Storage, Sweep
from dexgen.npu.shape import Memory

_RUN_UP = 16
"""Steps before the last stage's first, in which the earlier ones get ahead of it."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """The stages from `first` on, in about `stripes` stripes. All their constants stay in the SRAM meanwhile."""

    first: int
    outlines: Sequence[Outline]
    stripes: int
    progress: dict[Image, Ints]
    """The rows of each image that have been written or loaded after each step."""
    rings: dict[Image, int]
    """The rows that each needs at once, unless it stays in the SRAM whole."""
    leaving: frozenset[Storage]
    """The outputs that something else reads."""
    work: Work
    commands: float
    repeated: bool
    """Whether it all runs once for each set of the last stage's filters, since those do not fit together."""

    def _result_bytes(self) -> int:
        """The most that one sweep of the last stage gives in a stripe."""
        last = self.outlines[-1]
        return last.result_bytes(int(np.diff(self.progress[last.stage.output]).max()), last.stage.output.row_bytes)

    def demand(self, resident: Collection[Storage], memory: Memory) -> Demand:
        last, written = self.outlines[-1], {outline.stage.output for outline in self.outlines}
        rings = {image: rows for image, rows in self.rings.items() if image.storage not in resident}
        weights = held = sum(outline.constant_bytes for outline in self.outlines)
        loaded = sum(int(self.progress[image][-1]) * image.row_bytes for image in rings if image not in written)
        stored = sum(image.storage.size for image in rings if image.storage in self.leaving)
        waiting = (loaded + stored) / self.stripes / memory.bytes_per_clock
        rounds, results, largest = len(last.sets) if self.repeated else 1, 0, max(last.set_bytes)
        if self.repeated:
            held += largest - last.constant_bytes
            results = 2 * self._result_bytes() if rings.pop(last.stage.output, 0) else 0
        return Demand(
            held + results + sum(rows * image.row_bytes for image, rows in rings.items()),
            self.work,
            weights,
            rounds * loaded,
            stored,
            self.commands,
            waiting + memory.latency * (bool(loaded) + bool(stored) / 2),
            held - self.work.clocks / rounds / self.stripes * memory.bytes_per_clock / 2,
            rounds - 1,
            largest * self.repeated,
        )

    def emit(self, listing: Listing, resident: Collection[Storage]) -> None:
        last = self.outlines[-1]
        views = {
            image: listing.resident(image)
            if image.storage in resident
            else View(Buffer(rows * image.row_bytes), rows, image.row_bytes)
            for image, rows in self.rings.items()
        }
        outside = {image for image in views if image.storage not in resident}
        inputs = outside - {outline.stage.output for outline in self.outlines}
        # One set of filters does not fill whole rows, so its results are stored as they come.
        piecemeal = last.stage.output if self.repeated and last.stage.output in outside else None
        results = itertools.cycle([Buffer(self._result_bytes()) for _ in range(2)])

        def stripe(image: Image, step: int) -> Box:
            return Box(range(*self.progress[image][step - 1 : step + 1].tolist()), range(image.row_bytes))

        def run(sweep: Sweep, box: Box) -> None:
            chunks, second = chunks_in(listing.npu, sweep), sweep.second and views[sweep.second.image]
            for block in blocks_of(listing.npu, part_within(sweep, box), len(chunks)):
                output = next(results) if sweep.output.image == piecemeal else views[sweep.output.image]
                for chunk in chunks:
                    listing.compute(block, chunk, self, views[sweep.source.image], second, output)
                if isinstance(output, Buffer):
                    listing.store_part(block, output)

        rounds: Sequence[Sequence[Sweep]] = last.sets if self.repeated else [last.stage.sweeps]
        for closing, step in itertools.product(rounds, range(1, _RUN_UP + self.stripes + 1)):
            due = set(inputs)
            for listing.stage, outline in enumerate(self.outlines, self.first):
                output = outline.stage.output
                for image in (image for image in outline.stage.inputs if image in due):
                    listing.move(Kind.LOAD, image, stripe(image, step), views[image])
                due -= set(outline.stage.inputs)
                box = stripe(output, step)
                for sweep in (closing if outline is last else outline.stage.sweeps) if box.rows else ():
                    run(sweep, box)
                if output in outside and output.storage in self.leaving and output != piecemeal:
                    listing.move(Kind.STORE, output, box, views[output])


def _before(rows: Ints, steps: int = 1) -> Ints:
    """Each step's value of so many steps earlier."""
    return np.concatenate([rows[:1].repeat(steps), rows[:-steps]])


def _ring(image: Image, filled: Ints, kept: Ints) -> int:
    return min(max(int((filled - kept).max()), 1), image.height)


def cascades_ending(
    outlines: Sequence[Outline], last: int, stripes: int, leaving: Collection[Storage], room: int, repeated: bool
) -> Iterator[Cascade]:
    """Those that end with stage `last`, ever longer, while their constants and inner rings fit in `room`."""
    steps = np.arange(-_RUN_UP, stripes + 1)
    wanted: dict[Image, Ints] = {}
    kept: dict[Image, Ints] = {}
    progress: dict[Image, Ints] = {}
    rings: dict[Image, int] = {}
    left, works, commands = set(), [], 0.0
    for first in range(last, -1, -1):
        outline = outlines[first]
        output = outline.stage.output
        if any(image.storage == output.storage and image != output for image in wanted):
            return  # It is read in other rows than it is written in.
        rows = wanted.pop(output, np.zeros_like(steps))
        if leaves := output.storage in leaving:
            rows = np.maximum(rows, np.maximum(steps, 0) * output.height // stripes)
            left.add(output.storage)
        # No step does more than a stripe: what a later one cannot do is done earlier.
        pace = steps * -(-output.height // stripes)
        rows = np.maximum.accumulate((rows - pace)[::-1])[::-1] + pace
        rows[0] = 0
        # Rows that are stored stay for one more step, in which that happens.
        written = _before(rows, 1 + leaves)
        progress[output], rings[output] = rows, _ring(output, rows, np.minimum(kept.pop(output, written), written))
        for image, (still_to_read, read) in outline.rows_read.items():
            wanted[image] = np.maximum(wanted.get(image, 0), read[rows])
            kept[image] = np.minimum(kept.get(image, image.height), still_to_read[_before(rows)])
        by_set, rounds = repeated and first == last, len(outlines[last].sets) if repeated and first < last else 1
        room -= max(outline.set_bytes) if by_set else outline.constant_bytes + rings[output] * output.row_bytes
        if room < 0:
            return
        turns = int(np.count_nonzero(np.diff(rows)))
        work, computes = outline.work(max(turns, 1))
        works += [work._replace(clocks=work.clocks + turns * DRAIN_CLOCKS)] * rounds
        commands += computes * rounds
        # Rows that are loaded come a step early.
        loading = {
            image: _ring(image, np.append(rows[1:], rows[-1]), np.minimum(kept[image], _before(rows)))
            for image, rows in wanted.items()
        }
        members = outlines[first : last + 1]
        yield Cascade(
            first,
            members,
            stripes,
            progress | wanted,
            rings | loading,
            frozenset(left),
            total(works),
            commands,
            repeated,
        )
