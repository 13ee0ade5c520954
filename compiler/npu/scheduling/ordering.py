"""From one listing to three lists: what each command must wait for, and the best order for the loads."""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from dexgen.compiler.npu.scheduling.listing import Command, Extent, Kind, Place
from dexgen.npu.shape import Memory

_WAITS = {Kind.COMPUTE: "after_computes", Kind.LOAD: "after_loads", Kind.STORE: "after_stores"}


class _History:
    """Of one memory: for each run of bytes, its last writer and its readers since, as places in the listing."""

    def __init__(self) -> None:
        self._starts = [0]
        self.uses: list[tuple[int | None, tuple[int, ...]]] = [(None, ())]

    def cut(self, extent: Extent) -> slice:
        """The entries of `uses` that make up `extent`."""
        start, stop = extent.buffer.address + extent.start, extent.buffer.address + extent.stop
        for edge in (start, stop):
            if self._starts[at := bisect_right(self._starts, edge) - 1] != edge:
                self._starts.insert(at + 1, edge)
                self.uses.insert(at + 1, self.uses[at])
        return slice(bisect_left(self._starts, start), bisect_left(self._starts, stop))

    def write(self, entries: slice, writer: int) -> None:
        del self._starts[entries.start + 1 : entries.stop]
        self.uses[entries] = [(writer, ())]


def dependencies(commands: Sequence[Command]) -> list[set[int]]:
    """For each command, earlier ones that touch its bytes. A compute may overwrite another's without waiting."""
    histories, found = {Place.SRAM: _History(), Place.ARENA: _History()}, []
    for index, command in enumerate(commands):
        needs: set[int | None] = set()
        for extent in command.reads:
            if history := histories.get(extent.buffer.place):
                entries = history.cut(extent)
                for at, (writer, readers) in enumerate(history.uses[entries], entries.start):
                    needs.add(writer)
                    # Computes and stores finish in the listing's order, so the last of each stands for the rest.
                    others = (r for r in readers if command.kind == Kind.LOAD or commands[r].kind != command.kind)
                    history.uses[at] = writer, (*others, index)
        for extent in command.writes:
            entries = (history := histories[extent.buffer.place]).cut(extent)
            earlier = {use for writer, readers in history.uses[entries] for use in (writer, *readers)} - {None}
            needs |= {
                e for e in earlier if e is not None and (command.kind == Kind.LOAD or commands[e].kind != command.kind)
            }
            history.write(entries, index)
        found.append({need for need in needs if need is not None})
    return found


def _order_loads(commands: Sequence[Command], needs: Sequence[set[int]], memory: Memory) -> list[int]:
    """Play the program by formula. Whenever the bus is free, it takes the most urgent load that can start."""
    waiting, blocks, latest = [len(own) for own in needs], defaultdict(list), dict[Kind, int]()
    for index, command in enumerate(commands):
        before = needs[index]
        if command.kind != Kind.LOAD:
            before = before | ({latest[command.kind]} if command.kind in latest else set())
            waiting[index], latest[command.kind] = len(before), index
        for need in before:
            blocks[need].append(index)
    ready_at, free = [0.0] * len(commands), [index for index, count in enumerate(waiting) if not count]
    coming: list[tuple[float, int]] = []
    startable: list[int] = []
    order, bus = [], 0.0

    def finish(index: int, time: float) -> None:
        for later in blocks[index]:
            overlapping = commands[later].kind == commands[index].kind != Kind.COMPUTE
            ready_at[later] = max(ready_at[later], time - memory.latency * overlapping)
            waiting[later] -= 1
            if not waiting[later]:
                free.append(later)

    def transfer_clocks(command: Command) -> float:
        return command.fields["run"] * command.fields["runs"] / memory.bytes_per_clock

    while free or coming or startable:
        while free:
            command = commands[index := free.pop()]
            if command.kind == Kind.LOAD:
                heapq.heappush(coming, (ready_at[index], index))
            else:
                clocks = (
                    command.clocks if command.kind == Kind.COMPUTE else transfer_clocks(command) + memory.latency / 2
                )
                finish(index, ready_at[index] + clocks)
        if coming and not startable:
            bus = max(bus, coming[0][0])
        while coming and coming[0][0] <= bus:
            heapq.heappush(startable, heapq.heappop(coming)[1])
        if startable:
            order.append(index := heapq.heappop(startable))
            bus += transfer_clocks(commands[index])
            finish(index, bus + memory.latency)
    return order


def three_lists(commands: Sequence[Command], memory: Memory) -> list[list[Command]]:
    """The computes, loads and stores, with their waits and addresses filled in."""
    needs = dependencies(commands)
    lists = [[index for index, command in enumerate(commands) if command.kind == kind] for kind in Kind]
    lists[Kind.LOAD] = _order_loads(commands, needs, memory)
    counts = {index: count for own in lists for count, index in enumerate(own, 1)}
    for command, own in zip(commands, needs, strict=True):
        for need in own:
            if not (kind := commands[need].kind) == command.kind == Kind.LOAD:  # Loads write in their list's order.
                command.fields[_WAITS[kind]] = max(command.fields.get(_WAITS[kind], 0), counts[need])
        for name, buffer in command.bases.items():
            command.fields[name] += buffer.address
    return [[commands[index] for index in own] for own in lists]
