"""From one listing to three lists: what each command must wait for, and the best order for the loads."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from dexgen.compiler.npu.scheduling.listing import Command, Extent, Kind, Place
from dexgen.npu.shape import Memory

_WAITS = {Kind.COMPUTE: "after_computes", Kind.LOAD: "after_loads", Kind.STORE: "after_stores"}
_NOBODY = -1


class _History:
    """Of one memory: for each run of bytes, its last writer and its readers since, as places in the listing."""

    def __init__(self) -> None:
        self._starts = [0]
        self.uses: list[tuple[int, ...]] = [(_NOBODY,)]
        """The writer comes first."""

    def _edge(self, address: int) -> int:
        """The entry that starts at `address`."""
        at = bisect_left(self._starts, address)
        if at == len(self._starts) or self._starts[at] != address:
            self._starts.insert(at, address)
            self.uses.insert(at, self.uses[at - 1])
        return at

    def cut(self, extent: Extent) -> tuple[int, int]:
        """The first entry of `uses` in `extent`, and the first after it."""
        buffer, start, stop = extent
        return self._edge(buffer.address + start), self._edge(buffer.address + stop)

    def write(self, first: int, stop: int, writer: int) -> None:
        del self._starts[first + 1 : stop]
        self.uses[first:stop] = [(writer,)]


def dependencies(commands: Sequence[Command]) -> list[set[int]]:
    """For each command, earlier ones that touch its bytes. A compute may overwrite another's without waiting."""
    sram, arena, found = _History(), _History(), []
    # Computes and stores finish in the listing's order, so the last of each stands for the rest. Loads do not.
    queues = [*(-1 - index if c.kind is Kind.LOAD else c.kind for index, c in enumerate(commands)), None]
    in_sram, in_network = Place.SRAM, Place.NETWORK
    for index, command in enumerate(commands):
        needs, queue, is_load = set[int](), queues[index], command.kind is Kind.LOAD
        for extent in command.reads:
            if (place := extent.buffer.place) is not in_network:
                uses = (history := sram if place is in_sram else arena).uses
                for at in range(*history.cut(extent)):
                    needs.add((users := uses[at])[0])
                    if not is_load:
                        users = (users[0], *[reader for reader in users[1:] if queues[reader] != queue])
                    uses[at] = (*users, index)
        for extent in command.writes:
            first, stop = (history := sram if extent.buffer.place is in_sram else arena).cut(extent)
            needs.update([user for users in history.uses[first:stop] for user in users if queues[user] != queue])
            history.write(first, stop, index)
        needs.discard(_NOBODY)
        found.append(needs)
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
