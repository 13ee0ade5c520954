"""Which combinations of a spec's values to screen: a seeded spread at first, and then the neighbours of the best."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.npu.area import estimated_area
from dexgen.flows.sweep.spec import Point, Search
from dexgen.flows.sweep.typed import MEMORY_KEYS
from dexgen.npu.design import npu_of
from dexgen.npu.options import BUS
from dexgen.npu.shape import Memory
from dexgen.shell import NPU

_NEIGHBOURS_IN_TURN = 3
"""Of one design on the front, before the next has its turn."""


class Cell(NamedTuple):
    """An engine, and a place on each of its axes."""

    engine: str
    places: tuple[int, ...]


class Candidates:
    """Gives each point once. If the combinations are too many to screen, it passes over those above the area limit."""

    def __init__(self, search: Search, area_um2: float, seed: int) -> None:
        self._axes, self._rng = search.axes, np.random.default_rng(seed)
        self._shapes = {engine: tuple(map(len, axes.values())) for engine, axes in search.axes.items()}
        self.combinations = sum(map(math.prod, self._shapes.values()))
        self._area_um2 = area_um2 if self.combinations > search.candidates else math.inf
        self._tried: set[Cell] = set()
        self._cells: dict[Point, Cell] = {}
        self._smallest_um2, self._refusal = math.inf, BadInput()
        self._shuffled = self._all_shuffled() if self.combinations > search.candidates else self._all_in_order()

    def first(self, count: int) -> list[Point]:
        """A spread. Raises `BadInput` if no combination is a design within the area limit."""
        if points := self._take(self._shuffled, count):
            return points
        if self._smallest_um2 == math.inf:
            raise self._refusal
        raise BadInput(
            f"no NPU fits in {self._area_um2 / 1e6:g} mm²: the smallest takes about {self._smallest_um2 / 1e6:.3f}"
            " mm² with its SRAM"
        )

    def near(self, ranked: Sequence[Point], front: Sequence[Point], count: int) -> list[Point]:
        """Most are near the first of `ranked`, and the rest along the `front`. Fewer only if no more are left."""
        best = itertools.chain.from_iterable(self._neighbours(self._cells[point]) for point in ranked)
        points = self._take(best, count - count // 3)
        for index in self._rng.permutation(len(front)):
            wanted = min(_NEIGHBOURS_IN_TURN, count - len(points))
            points += self._take(self._neighbours(self._cells[front[index]]), wanted)
        return points + self._take(itertools.chain(best, self._shuffled), count - len(points))

    def _all_in_order(self) -> Iterator[Cell]:
        return (Cell(engine, places) for engine, shape in self._shapes.items() for places in np.ndindex(shape))

    def _all_shuffled(self) -> Iterator[Cell]:
        engines, firsts = list(self._shapes), np.cumsum([0, *map(math.prod, self._shapes.values())])
        for number in self._rng.permutation(self.combinations):
            engine = engines[which := int(np.searchsorted(firsts, number, "right")) - 1]
            yield Cell(engine, tuple(map(int, np.unravel_index(number - firsts[which], self._shapes[engine]))))

    def _neighbours(self, cell: Cell) -> Iterator[Cell]:
        """The same on another engine, a step along one axis, and then along two, as when SRAM is traded for lanes."""
        shape = self._shapes[cell.engine]
        yield from (Cell(engine, cell.places) for engine, other in self._shapes.items() if other == shape)
        steps = [(axis, step) for axis, size in enumerate(shape) if size > 1 for step in (1, -1)]
        pairs = [dict(pair) for pair in itertools.combinations(steps, 2) if pair[0][0] != pair[1][0]]
        for moves in ([dict([step]) for step in steps], pairs):
            for index in self._rng.permutation(len(moves)):
                places = tuple(place + moves[index].get(axis, 0) for axis, place in enumerate(cell.places))
                if all(0 <= place < size for place, size in zip(places, shape, strict=True)):
                    yield Cell(cell.engine, places)

    def _take(self, cells: Iterable[Cell], count: int) -> list[Point]:
        return list(itertools.islice(filter(None, map(self._new_point, cells)), count))

    def _new_point(self, cell: Cell) -> Point | None:
        if cell in self._tried:
            return None
        self._tried.add(cell)
        values = {name: axis[at] for (name, axis), at in zip(self._axes[cell.engine].items(), cell.places, strict=True)}
        period_ns, memory = values.pop("period"), Memory(*map(values.pop, MEMORY_KEYS))
        values.setdefault(BUS.name, _bus_for(memory, values["groups"]))
        try:
            design = Design(cell.engine, shell=NPU, **values)
        except BadInput as error:
            self._refusal = error
            return None
        area_um2 = sum(estimated_area(npu_of(design)))
        self._smallest_um2 = min(self._smallest_um2, area_um2)
        if area_um2 > self._area_um2:
            return None
        self._cells[point := Point(design, period_ns, memory=memory)] = cell
        return point


def _bus_for(memory: Memory, groups: int) -> str:
    """The narrowest that carries all that `memory` gives, or else the widest that the NPU can have."""
    possible = [word for word in BUS.words if int(word) <= 8 * groups]
    return next((word for word in possible if int(word) >= 8 * memory.bytes_per_clock), possible[-1])
