"""Consecutive stages that run in turn on stripes of rows, so that only a ring of rows lies between them."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dexgen.compiler.npu.costs import DRAIN_CLOCKS, Work
from dexgen.compiler.npu.scheduling.chunks import chunks_in
from dexgen.compiler.npu.scheduling.demands import Demand, Outline, round_trips, total
from dexgen.compiler.npu.scheduling.footprints import Box, Ints, part_within, per_stage, rows_read
from dexgen.compiler.npu.scheduling.listing import Buffer, Kind, Listing, View, blocks_of
from dexgen.compiler.npu.stages import Image, Stage, Storage, Sweep
from dexgen.npu.shape import Memory

_RUN_UP = 16
"""Steps before the last stage's first, in which the earlier ones get ahead of it."""


@dataclass(frozen=True, eq=False)
class Flow:
    """How rows move through some consecutive stages, on any NPU."""

    progress: dict[Image, Ints]
    """The rows of each image that have been written or loaded after each step."""
    rings: dict[Image, int]
    """The rows that each needs at once, unless it stays in the SRAM whole."""
    loading: frozenset[Image]
    leaving: frozenset[Storage]
    """The outputs that something else reads."""
    turns: int
    """The steps in which the first stage works."""
    _bytes: dict[frozenset[Storage], tuple[int, int, int]] = field(default_factory=dict)

    def bytes_beside(self, resident: frozenset[Storage]) -> tuple[int, int, int]:
        """Of the other images: in rings, loaded and stored."""
        if resident not in self._bytes:
            rings = {image: rows for image, rows in self.rings.items() if image.storage not in resident}
            self._bytes[resident] = (
                sum(rows * image.row_bytes for image, rows in rings.items()),
                sum(int(self.progress[image][-1]) * image.row_bytes for image in self.loading.intersection(rings)),
                sum(storage.size for storage in self.leaving - resident),
            )
        return self._bytes[resident]


@dataclass(frozen=True, eq=False)
class Cascade:
    """The stages from `first` on, in about `stripes` stripes. All their `constant_bytes` stay in the SRAM meanwhile."""

    first: int
    outlines: Sequence[Outline]
    stripes: int
    flow: Flow
    constant_bytes: int
    work: Work
    commands: float
    repeated: bool
    """Whether it all runs once for each set of the last stage's filters, since those do not fit together."""

    def _result_bytes(self) -> int:
        """The most that one sweep of the last stage gives in a stripe."""
        last, output = self.outlines[-1], self.outlines[-1].stage.output
        return last.result_bytes(int(np.diff(self.flow.progress[output]).max()), output.row_bytes)

    def demand(self, resident: frozenset[Storage], memory: Memory) -> Demand:
        rings, loaded, stored = self.flow.bytes_beside(resident)
        weights = held = self.constant_bytes
        waiting = (loaded + stored) / self.stripes / memory.bytes_per_clock
        rounds, largest, runs = 1, 0, 0
        if self.repeated:
            last, output = self.outlines[-1], self.outlines[-1].stage.output
            rounds, largest = len(last.sets), max(last.set_bytes)
            held += largest - last.constant_bytes
            if output.storage not in resident:
                rings += 2 * self._result_bytes() - self.flow.rings[output] * output.row_bytes
                runs = last.store_runs()
        return Demand(
            held + rings,
            self.work,
            weights,
            rounds * loaded,
            stored,
            self.commands,
            waiting + memory.latency * (bool(loaded) + bool(stored) / 2),
            held - self.work.clocks / rounds / self.stripes * memory.bytes_per_clock / 2,
            rounds - 1,
            largest,
            memory.latency * round_trips(self.outlines[0].npu, runs / 2, self.commands),
        )

    def emit(self, listing: Listing, resident: Collection[Storage]) -> None:
        last = self.outlines[-1]
        views = {
            image: listing.resident(image)
            if image.storage in resident
            else View(Buffer(rows * image.row_bytes), rows, image.row_bytes)
            for image, rows in self.flow.rings.items()
        }
        outside = {image for image in views if image.storage not in resident}
        inputs = outside - {outline.stage.output for outline in self.outlines}
        # One set of filters does not fill whole rows, so its results are stored as they come.
        piecemeal = last.stage.output if self.repeated and last.stage.output in outside else None
        results = itertools.cycle([Buffer(self._result_bytes()) for _ in range(2)])

        def stripe(image: Image, step: int) -> Box:
            return Box(range(*self.flow.progress[image][step - 1 : step + 1].tolist()), range(image.row_bytes))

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
                if output in outside and output.storage in self.flow.leaving and output != piecemeal:
                    listing.move(Kind.STORE, output, box, views[output])


def _before(rows: Ints, steps: int = 1) -> Ints:
    """Each step's value of so many steps earlier."""
    return np.concatenate([rows[:1].repeat(steps), rows[:-steps]])


def _ring(image: Image, filled: Ints, kept: Ints) -> int:
    return min(max(int((filled - kept).max()), 1), image.height)


def _flows(stages: Sequence[Stage], stripes: int, leaving: Collection[Storage]) -> Iterator[Flow]:
    """Through the last of `stages`, then the last two, and so on."""
    steps = np.arange(-_RUN_UP, stripes + 1)
    wanted: dict[Image, Ints] = {}
    kept: dict[Image, Ints] = {}
    progress: dict[Image, Ints] = {}
    rings: dict[Image, int] = {}
    left = set()
    for stage in reversed(stages):
        output = stage.output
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
        for image, (still_to_read, read) in rows_read(stage).items():
            wanted[image] = np.maximum(wanted.get(image, 0), read[rows])
            kept[image] = np.minimum(kept.get(image, image.height), still_to_read[_before(rows)])
        # Rows that are loaded come a step early.
        loading = {
            image: _ring(image, np.append(rows[1:], rows[-1]), np.minimum(kept[image], _before(rows)))
            for image, rows in wanted.items()
        }
        turns = int(np.count_nonzero(np.diff(rows)))
        yield Flow(progress | wanted, rings | loading, frozenset(loading), frozenset(left), turns)


@per_stage
def _known_flows(last: Stage, before: tuple[Stage, ...], stripes: int, leaving: frozenset[Storage]) -> Iterator[Flow]:
    """To be copied. Each is worked out when it is first wanted."""
    return itertools.tee(_flows((*before, last), stripes, leaving), 1)[0]


def cascades_ending(
    outlines: Sequence[Outline], last: int, stripes: int, leaving: Collection[Storage], room: int, repeated: bool
) -> Iterator[Cascade]:
    """Those that end with stage `last`, ever longer, while their constants and inner rings fit in `room`."""
    flows = _known_flows(
        outlines[last].stage, tuple(each.stage for each in outlines[:last]), stripes, frozenset(leaving)
    )
    so_far, commands, constants = Work(0, 0, 0, 0), 0.0, 0
    for first, flow in zip(range(last, -1, -1), copy.copy(flows), strict=False):
        outline = outlines[first]
        output = outline.stage.output
        by_set, rounds = repeated and first == last, len(outlines[last].sets) if repeated and first < last else 1
        room -= max(outline.set_bytes) if by_set else outline.constant_bytes + flow.rings[output] * output.row_bytes
        if room < 0:
            return
        work, computes = outline.work(max(flow.turns, 1))
        so_far = total([so_far, *[work._replace(clocks=work.clocks + flow.turns * DRAIN_CLOCKS)] * rounds])
        commands, constants = commands + computes * rounds, constants + outline.constant_bytes
        yield Cascade(first, outlines[first : last + 1], stripes, flow, constants, so_far, commands, repeated)
