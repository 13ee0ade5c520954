"""Where to cut the stages into cascades and tilings, and which images stay in the SRAM between them."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from dexgen.compiler.npu.scheduling.cascades import Cascade, cascades_ending
from dexgen.compiler.npu.scheduling.demands import Demand, Outline, ladder
from dexgen.compiler.npu.scheduling.tiling import Tiling, Tilings
from dexgen.compiler.npu.stages import Storage
from dexgen.npu.shape import Memory

_TRAFFIC_WEIGHT = 1.5
"""A transfer that computing hides still costs energy, so it counts as this many times the clocks that it takes.

A clock of external memory takes about three times the energy of one of the NPU, and time and energy weigh alike.
"""
_CHEAPEST, _LEANER = 4, 16
"""The routes of each kind that are followed from a cut."""
_LONGEST_CASCADE = 32
_MOST_LEAVING = 4
_ROUNDED_BUFFERS = 4
"""Every step leaves so many words spare, since each buffer takes whole ones."""


class TooSmall(Exception):
    def __init__(self, stage: str, needed: int) -> None:
        super().__init__(stage, needed)
        self.stage, self.needed = stage, needed


class Step(NamedTuple):
    """Some stages, with the images that are in the SRAM whole meanwhile."""

    group: Cascade | Tiling
    resident: frozenset[Storage]
    stages: range
    demand: Demand
    spare: int
    clocks: float


class _Route(NamedTuple):
    """Through the stages before a cut."""

    cost: float
    prefetched: float
    step: Step | None = None
    before: _Route | None = None


def _subsets(storages: Sequence[Storage]) -> Iterator[frozenset[Storage]]:
    for count in range(len(storages), -1, -1):
        yield from map(frozenset, itertools.combinations(storages, count))


def _promising(
    routes: dict[frozenset[Storage], _Route], last_read: dict[Storage, int], cut: int
) -> list[tuple[frozenset[Storage], _Route]]:
    """The cheapest routes, and those that take less of the SRAM from later stages than any cheaper one.

    The route with nothing in the SRAM is kept, and can go on if any can.
    """
    ranked, leaner, least = sorted(routes.items(), key=lambda item: item[1].cost), [], math.inf
    for rank, (inside, route) in enumerate(ranked):
        if (
            taken := sum(storage.size * (last_read[storage] + 1 - cut) for storage in inside)
        ) < least and rank >= _CHEAPEST:
            leaner.append((inside, route))
        least = min(least, taken)
    return ranked[:_CHEAPEST] + leaner[:: -math.ceil(len(leaner) / _LEANER) or 1]


def _cascades(
    outlines: Sequence[Outline], last_read: dict[Storage, int], shared: Collection[Storage], room: int
) -> dict[int, list[Cascade]]:
    """By their first stage. None starts or ends where the whole images are small."""

    def crowded(outline: Outline) -> bool:
        return sum(image.storage.size for image in (*outline.stage.inputs, outline.stage.output)) > room // 3

    found = defaultdict(list)
    for last, outline in enumerate(outlines):
        if not any(map(crowded, outlines[max(0, last - 1) : last + 1])):
            continue
        near = [each.stage.output for each in outlines[max(0, last - _LONGEST_CASCADE) : last + 1]]
        leaving = {image.storage for image in near if image.storage in shared or last_read.get(image.storage, 0) > last}
        height = outline.stage.output.height
        finer = [height * times for times in (2, 4, 8) if height * times <= max(image.height for image in near[-8:])]
        # Filters that do not fit together may go through the whole cascade one set after another.
        by_set = (False, True) if outline.constant_bytes > room // 2 and len(outline.sets) > 1 else (False,)
        for stripes, repeated in itertools.product(ladder(height)[1:] + finer, by_set):
            ending = cascades_ending(outlines, last, stripes, leaving, room, repeated)
            for cascade in itertools.islice(ending, repeated, _LONGEST_CASCADE):
                if len(cascade.flow.leaving) > (1 if repeated else _MOST_LEAVING):
                    break
                found[cascade.first].append(cascade)
    return found


def search(
    outlines: Sequence[Outline],
    shared: Collection[Storage],
    memory: Memory,
    room: int,
    reserved: Sequence[int],
    cascading: bool = True,
) -> list[Step]:
    """The steps of least cost, by dynamic programming over the cuts. Raises `TooSmall` if a stage cannot fit.

    `reserved` has the bytes of `room` that each stage must leave spare.
    """
    reserved = [max(own, _ROUNDED_BUFFERS * outlines[0].npu.word_bytes) for own in reserved]
    last_read = {image.storage: index for index, each in enumerate(outlines) for image in each.stage.inputs}
    cascades = _cascades(outlines, last_read, shared, room) if cascading else {}
    routes: dict[int, dict[frozenset[Storage], _Route]] = defaultdict(dict)
    routes[0][frozenset()] = _Route(0, 0)

    def extend(route: _Route, group: Cascade | Tiling, resident: frozenset[Storage], demand: Demand, cut: int) -> bool:
        spare = room - demand.space - sum(storage.size for storage in resident)
        if spare < max(reserved[group.first : cut]):
            return False
        clocks, prefetched = demand.clocks(memory, spare, route.prefetched)
        cost = route.cost + clocks + _TRAFFIC_WEIGHT * demand.moved / memory.bytes_per_clock
        staying = frozenset(storage for storage in resident if last_read[storage] >= cut)
        if staying not in routes[cut] or cost < routes[cut][staying].cost:
            step = Step(group, resident, range(group.first, cut), demand, spare, clocks)
            routes[cut][staying] = _Route(cost, prefetched, step, route)
        return True

    def may_stay(storages: Collection[Storage]) -> list[Storage]:
        return [each for each in storages if each not in shared and each in last_read and each.size < room]

    for index, outline in enumerate(outlines):
        kept = _promising(routes.pop(index), last_read, index)
        tilings, stage = Tilings(index, outline, memory, room), outline.stage
        own = {image.storage for image in (*stage.inputs, stage.output)}
        for inside, route in kept:
            for resident in (inside | more for more in _subsets(may_stay([stage.output.storage]))):
                free = room - sum(storage.size for storage in resident)
                for desperation in range(3 if not resident else 2 if free > 0 else 0):
                    options = tilings.options(resident & own, desperation)
                    fitting = [demand for group, demand in options if extend(route, group, resident, demand, index + 1)]
                    if any(demand.moved < 2 * options[0][1].moved or desperation for demand in fitting):
                        break
                    if resident - own and not fitting:
                        break
            for cascade in cascades.get(index, ()):
                for more in _subsets(may_stay(cascade.flow.leaving)):
                    if sum(storage.size for storage in inside | more) < room:
                        resident = inside | more
                        extend(
                            route, cascade, resident, cascade.demand(resident, memory), index + len(cascade.outlines)
                        )
        if frozenset() not in routes[index + 1]:
            raise TooSmall(stage.name, tilings.least_space() + reserved[index])

    steps, at = [], routes[len(outlines)][frozenset()]
    while at.step and at.before:
        steps.append(at.step)
        at = at.before
    return steps[::-1]
