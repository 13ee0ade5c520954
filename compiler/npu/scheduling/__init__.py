"""From stages to programs.

`search` cuts the stages into `cascades` and `tiling`s by their `demands`. Those write a `listing`, `allocation`
gives its buffers addresses, and `ordering` makes three lists of it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.scheduling.allocation import Fragmented, allocate_sram, pack_low
from dexgen.compiler.npu.scheduling.demands import Outline
from dexgen.compiler.npu.scheduling.listing import Buffer, Constants, Kind, Listing, Place
from dexgen.compiler.npu.scheduling.ordering import three_lists
from dexgen.compiler.npu.scheduling.search import Step, TooSmall, search
from dexgen.compiler.npu.stages import Stage, Storage
from dexgen.errors import BadInput
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.shape import AXI_ADDRESS_BITS, Memory, Npu
from dexgen.support.garbage import uncollected

Segments = Sequence[Sequence[Stage]]
Ints = NDArray[np.int64]

MOST_COMMANDS = 2**21
_ARENA_ALIGNMENT = 64
_MORE_SPARE = 64
"""The part of the SRAM that a step gives up each time that its buffers leave gaps too small to use."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """A program for each segment. Loads from the network have offsets into `constants`."""

    programs: tuple[Program, ...]
    constants: bytes
    offsets: Mapping[Storage, int]
    """In the arena, of the shared storages. Nothing else ever overwrites those."""
    arena_bytes: int
    sram_bytes: int
    """The most that is in use at once, without constants that have come early."""
    owners: tuple[tuple[Ints, Ints, Ints], ...]
    """For each program's computes, loads and stores: the index in its segment of the stage that each serves."""
    sram_in_use: tuple[Ints, ...]
    """At each compute of each program."""


@dataclass(frozen=True)
class Estimate:
    """Of one inference, by formula. Bytes in the SRAM include those that transfers read and write."""

    clocks: float
    bytes_read: float
    bytes_written: float
    sram_bytes_read: float
    sram_bytes_written: float


def _crossing(segments: Segments, shared: Sequence[Storage]) -> list[Storage]:
    """`shared`, and whatever else two segments use."""
    used = (dict.fromkeys(i.storage for stage in stages for i in (*stage.inputs, stage.output)) for stages in segments)
    counts = Counter(storage for storages in used for storage in storages if storage.content is None)
    return list(dict.fromkeys([*shared, *(storage for storage, count in counts.items() if count > 1)]))


def _through_bus(memory: Memory, npu: Npu) -> Memory:
    return replace(memory, bytes_per_clock=min(memory.bytes_per_clock, npu.bus_bytes))


def _steps(
    outlines: Sequence[Outline], shared: Sequence[Storage], memory: Memory, reserved: Sequence[int], cascading: bool
) -> list[Step]:
    if not outlines:
        return []
    npu = outlines[0].npu
    try:
        return search(outlines, set(shared), memory, npu.sram_bytes, reserved, cascading)
    except TooSmall as error:
        stage, kib = error.stage, max(-(-error.needed // 1024), npu.sram_kib + 1)
    while True:  # A later stage may need more still.
        try:
            search(outlines, set(shared), memory, kib * 1024, reserved, cascading=False)
            break
        except TooSmall as error:
            stage, kib = error.stage, max(-(-error.needed // 1024), kib + 1)
    raise BadInput(f"{stage} needs {kib} KiB of SRAM, and the design has {npu.sram_kib}: raise --sram-kib")


def estimate(
    segments: Segments,
    shared: Sequence[Storage],
    npu: Npu,
    memory: Memory,
    planes: Mapping[str, float] | None = None,
) -> Estimate:
    """What `schedule` would come to, without making its commands.

    `planes` is what a beat takes in each stage that was counted, by its name. Raises as `schedule` does.
    """
    totals, crossing, memory = np.zeros(5), _crossing(segments, shared), _through_bus(memory, npu)
    for stages in segments:
        outlines = [Outline(stage, npu, (planes or {}).get(stage.name)) for stage in stages]
        totals[0] += memory.latency  # For the first commands.
        for step in _steps(outlines, crossing, memory, [0] * len(stages), True):
            stored, work = step.demand.stored, step.demand.work
            read = step.demand.moved - stored
            totals += (
                max(step.clocks, step.demand.clocks_at_port(npu)),
                read,
                stored,
                work.read + stored,
                work.written + read,
            )
    return Estimate(*totals.tolist())


def _listing(
    stages: Sequence[Stage],
    outside: Mapping[Storage, Buffer],
    npu: Npu,
    memory: Memory,
    constants: Constants,
    cascading: bool,
) -> Listing:
    """With addresses in the SRAM."""
    outlines, reserved = [Outline(stage, npu) for stage in stages], [0] * len(stages)
    while True:
        steps = _steps(outlines, list(outside), memory, reserved, cascading)
        if (count := sum(step.demand.commands for step in steps)) > MOST_COMMANDS:
            raise BadInput(
                f"in {npu.sram_kib} KiB of SRAM the network takes {count:,.0f} commands, over the limit of "
                f"{MOST_COMMANDS:,}: raise --sram-kib or --groups"
            )
        listing = Listing(npu, constants, outside)
        for step in steps:
            step.group.emit(listing, step.resident)
        owners = [command.stage for command in listing.commands]
        try:
            allocate_sram([buffer for buffer in listing.buffers if buffer.place == Place.SRAM], npu, owners)
        except Fragmented as error:
            # The fullest step that has the buffer must leave more spare than it did.
            during = set(owners[error.buffer.first : error.buffer.last + 1])
            step = min((step for step in steps if during.intersection(step.stages)), key=lambda step: step.spare)
            for index in step.stages:
                reserved[index] = step.spare + npu.sram_bytes // _MORE_SPARE
        else:
            return listing


def _sram_in_use(listing: Listing) -> Ints:
    changes = np.zeros(len(listing.commands) + 1, np.int64)
    for buffer in (buffer for buffer in listing.buffers if buffer.place == Place.SRAM):
        changes[[buffer.first, buffer.last + 1]] += buffer.size, -buffer.size
    return changes.cumsum().take([at for at, command in enumerate(listing.commands) if command.kind == Kind.COMPUTE])


@uncollected()
def schedule(
    segments: Segments, shared: Sequence[Storage], npu: Npu, memory: Memory, cascading: bool = True
) -> Schedule:
    """Programs that run `segments`, each of which is stages in an order that is right.

    The host reads or writes `shared`. Without `cascading`, each stage ends before the next starts.
    Raises `BadInput` if the SRAM is too small, and says how much is needed.
    """
    outside, start, constants, memory = {}, 0, Constants(), _through_bus(memory, npu)
    for storage in _crossing(segments, shared):
        outside[storage] = Buffer(storage.size, Place.ARENA, address=start)
        start += storage.size + -storage.size % _ARENA_ALIGNMENT
    listings = [_listing(stages, outside, npu, memory, constants, cascading) for stages in segments]
    spilled = ([buffer for buffer in listing.buffers if buffer.place == Place.ARENA] for listing in listings)
    arena_bytes = max((pack_low(buffers, start, 1 << 62) for buffers in spilled), default=start)
    if arena_bytes >> AXI_ADDRESS_BITS - 1:
        raise BadInput(f"the network needs an arena of {arena_bytes:,} bytes, over the limit of 2 GiB")
    content = constants.laid_out(listings)
    programs, owners = [], []
    for listing in listings:
        lists = three_lists(listing.commands, memory)
        formats = zip((COMPUTE, TRANSFER, TRANSFER), lists, strict=True)
        programs.append(Program(*(form.records([command.fields for command in own]) for form, own in formats)))
        computes, loads, stores = (np.array([command.stage for command in own], np.int64) for own in lists)
        owners.append((computes, loads, stores))
    in_use = tuple(map(_sram_in_use, listings))
    offsets = {storage: buffer.address for storage, buffer in outside.items()}
    peak = max((int(each.max(initial=0)) for each in in_use), default=0)
    return Schedule(tuple(programs), content, offsets, arena_bytes, peak, tuple(owners), in_use)
