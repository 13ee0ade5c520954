"""Candidates as rows of estimates. What an earlier sweep in the folder has screened is not screened again."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from dexgen.engines import engines
from dexgen.errors import BadInput, ToolError
from dexgen.flows.sweep.choice import Row
from dexgen.flows.sweep.npu.rows import Limits, estimated_row
from dexgen.flows.sweep.npu.work import NetworkWork, point_key
from dexgen.flows.sweep.spec import Point, Search
from dexgen.flows.sweep.store import Outcome, Store
from dexgen.flows.sweep.work import Task

_BATCH = 12
"""Candidates in a task: a few seconds of work on a large network."""


def _beats(search: Search) -> list[int]:
    """The narrowest and the widest on which clocks depend on the data."""
    serial = (axes for engine, axes in search.axes.items() if (array := engines()[engine].in_npu) and array.planes == 1)
    lanes = [each for axes in serial for each in axes["lanes"]]
    return sorted({min(lanes), max(lanes)}) if lanes else []


class Screen:
    """Raises the error of a task that fails, since it would fail for every candidate."""

    def __init__(self, search: Search, networks: Sequence[NetworkWork], limits: Limits, store: Store) -> None:
        self._search, self._networks, self._limits, self._store = search, networks, limits, store
        counting = [{beat: network.planes(beat) for beat in _beats(search)} for network in networks]
        self._run(task for own in counting for task in own.values())
        self._planes = [[[beat, self._outcome(task)["planes"]] for beat, task in own.items()] for own in counting]
        self._known: list[dict[str, Any]] = [
            {
                key: own
                for outcome in store.outcomes(network.screens(planes))
                for key, own in outcome["estimates"].items()
            }
            for network, planes in zip(networks, self._planes, strict=True)
        ]

    def rows(self, points: Sequence[Point]) -> list[Row]:
        keyed, tasks = {point_key(point): point for point in points}, []
        for network, planes, known in zip(self._networks, self._planes, self._known, strict=True):
            new = [item for item in keyed.items() if item[0] not in known]
            tasks += [
                (known, network.screening(planes, dict(new[at : at + _BATCH]))) for at in range(0, len(new), _BATCH)
            ]
        self._run(task for _, task in tasks)
        for known, task in tasks:
            known |= self._outcome(task)["estimates"]
        return [
            estimated_row(point, self._search.workloads, [known[key] for known in self._known], self._limits)
            for key, point in keyed.items()
        ]

    def _run(self, tasks: Iterable[Task]) -> None:
        self._store.run(tasks, logging.DEBUG)

    def _outcome(self, task: Task) -> Outcome:
        if "failure" in (outcome := self._store.outcome(task)):
            kind = BadInput if outcome["exit_status"] == BadInput.exit_status else ToolError
            raise kind(f"cannot {task.label}: {outcome['failure']}")
        return outcome
