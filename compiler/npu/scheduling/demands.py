"""What a way of running some stages asks of the NPU, and the clocks that follow from that."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dexgen.compiler.npu.costs import COMMAND_CLOCKS, Work, constant_bytes, sweep_work
from dexgen.compiler.npu.scheduling.chunks import LONGEST, block_shape, chunks_in, weight_bytes
from dexgen.compiler.npu.stages import Stage, Sweep
from dexgen.npu.commands import COMPUTE
from dexgen.npu.shape import RING_BYTES, Memory, Npu


class Demand(NamedTuple):
    """`space` is the SRAM that it needs beside the images that stay there whole."""

    space: int
    work: Work
    weights: float
    """Bytes of constants loaded. Only these can be fetched before the stages start."""
    loaded: float
    """Bytes of images."""
    stored: float
    commands: float
    waiting: float = 0
    """Clocks of transfers that no computing hides, whatever the room."""
    opening: float = 0
    """Bytes of constants that it must wait for at its start."""
    swaps: float = 0
    """How often the next constants take the place of those in use."""
    swap_bytes: float = 0
    """The spare SRAM with which it would never wait for them."""
    least: float = 0
    """The clocks that memory's latency costs it, if nothing else holds it up."""

    @property
    def moved(self) -> float:
        return self.weights + self.loaded + self.stored + self.commands * COMPUTE.size

    def clocks(self, memory: Memory, spare: float, prefetched: float) -> tuple[float, float]:
        """With `spare` bytes of SRAM, and `prefetched` bytes of constants there already. Also those of the next."""
        rate = memory.bytes_per_clock
        waiting = self.waiting + max(0, self.opening - prefetched) / rate
        if self.swap_bytes > spare:
            waiting += self.swaps * (memory.latency + (self.swap_bytes - spare) / rate)
        transfers = self.moved - min(prefetched, self.weights)
        clocks = max(self.work.clocks + waiting, transfers / rate, self.least)
        return clocks, min(max(spare, self.swap_bytes), prefetched + clocks * rate - self.moved)

    def clocks_at_port(self, npu: Npu) -> float:
        """Each word that is moved takes the SRAM's one port for a clock, and holds up a compute that wants it then."""
        words, work = (self.weights + self.loaded + self.stored) / npu.word_bytes, self.work
        return max(work.accesses + words, work.clocks + self.waiting + words * min(work.accesses / work.clocks, 1))


def ladder(most: int) -> list[int]:
    """Numbers of equal pieces to try for `most` things, from 1 to that, each about 1.4 times the last."""
    sizes = {math.ceil(most / 2 ** (step / 2)) for step in range(2 * most.bit_length() + 1)}
    return sorted({-(-most // size) for size in sizes})


def round_trips(npu: Npu, runs: float, commands: float = 0) -> float:
    """Of memory's latency, one after another: each run of a transfer is a burst, and only so many are in flight.

    `commands` are computes, of which only a ring's worth can be fetched at once.
    """
    return max(runs / npu.bursts_in_flight, commands * COMPUTE.size / RING_BYTES["computes"])


def total(works: Iterator[Work] | Sequence[Work]) -> Work:
    return Work(*map(sum, zip(*works, strict=True)))


class Outline:
    """What the search asks about one stage again and again, worked out once."""

    def __init__(self, stage: Stage, npu: Npu, planes: float | None = None) -> None:
        self.stage, self.npu, self.planes = stage, npu, planes
        sets: dict[object, list[Sweep]] = {}
        for sweep in stage.sweeps:
            sets.setdefault(sweep.filters, []).append(sweep)
        self.sets = list(sets.values())
        """The sweeps, by the constants that they share."""
        self.set_bytes = [constant_bytes(npu, sweeps[0]) for sweeps in self.sets]
        self.constant_bytes = sum(self.set_bytes)
        kinds = {_kind(sweep): sweep for sweep in stage.sweeps}
        self.kinds = [(kinds[kind], count) for kind, count in Counter(map(_kind, stage.sweeps)).items()]
        """One of each kind of sweep that costs the same, and how many there are."""
        self.pixels = max(sweep.rows * sweep.columns for sweep, _ in self.kinds)
        self._chunking: dict[int, tuple[int, ...]] = {}
        self._work: dict[tuple[int, ...], tuple[Work, float]] = {}

    def result_bytes(self, height: int, width: int) -> int:
        """The most that one sweep gives in so many rows and bytes of the output."""
        return max(
            min(sweep.rows, -(-height // max(sweep.output.y_step, 1)))
            * min(sweep.columns, -(-width // max(sweep.output.x_step, 1)))
            * sweep.output_bytes
            for sweep, _ in self.kinds
        )

    def store_runs(self, along: int = 1) -> int:
        """The runs of bytes that storing its results takes, in `along` pieces of each row. Whole rows count as none."""
        return sum(
            count * sweep.rows * (sweep.columns if sweep.output.x_step != sweep.output_bytes else along * (along > 1))
            for sweep, count in self.kinds
        )

    def chunking(self, most: int) -> tuple[int, ...]:
        """With windows in chunks of `most`: the most chunks, and bytes of constants in one chunk and in all of them."""
        if most not in self._chunking:
            each = (_chunking(self.npu, sweep, most) for sweep, _ in self.kinds)
            self._chunking[most] = tuple(map(max, zip(*each, strict=True)))
        return self._chunking[most]

    def work(self, down: int, along: int = 1, most: int = LONGEST, tile: int = 0) -> tuple[Work, float]:
        """Of the output in `down` by `along` pieces, and windows in chunks of `most`. Also its computes.

        `tile` limits the pixels of a compute.
        """
        if (key := (down, along, most, tile)) not in self._work:
            works, commands = [], 0.0
            for sweep, count in self.kinds:
                parts = (high := min(down, sweep.rows)) * (wide := min(along, sweep.columns))
                chunks, blocks = len(chunks_in(self.npu, sweep, most)), None
                if chunks > 1 or tile:
                    shape = -(-sweep.rows // high), -(-sweep.columns // wide)
                    block = block_shape(*shape, tile or self.npu.tile)
                    blocks = -(-shape[0] // block[0]) * -(-shape[1] // block[1])
                each = sweep_work(self.npu, sweep, sweep.rows * sweep.columns / parts, self.planes, blocks)
                computes = chunks * (blocks or 1)
                clocks = each.clocks + (computes - 1) * COMMAND_CLOCKS
                works.append(Work(*[count * parts * value for value in (clocks, *each[1:])]))
                commands += count * parts * computes
            self._work[key] = total(works), commands
        return self._work[key]


def _chunking(npu: Npu, sweep: Sweep, most: int) -> tuple[int, int, int]:
    if not sweep.filters:
        return 1, 0, 0
    sizes = [weight_bytes(npu, chunk) for chunk in chunks_in(npu, sweep, most)]
    others = constant_bytes(npu, sweep) - weight_bytes(npu, chunks_in(npu, sweep, 1 << 40)[0])
    return len(sizes), max(sizes) + others, sum(sizes) + others


def _kind(sweep: Sweep) -> tuple[object, ...]:
    digits, steps = sweep.filters.digits if sweep.filters else 0, (sweep.output.y_step, sweep.output.x_step)
    operands = (sweep.source.image, sweep.second is None, digits, *sweep.settings.items())
    return sweep.opcode, sweep.rows, sweep.columns, sweep.count, sweep.taps, steps, *operands
