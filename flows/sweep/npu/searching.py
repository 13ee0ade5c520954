"""The search for an NPU: rounds of screening, and then the best of the front built until enough of them hold."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict

from dexgen.flows.npu.area import is_fitted
from dexgen.flows.sweep.choice import MISSED, OK, OVER_LIMIT, Row, costs_of, pareto_front, recommend, status_of
from dexgen.flows.sweep.figures import FIGURES, WEIGHABLE
from dexgen.flows.sweep.npu.candidates import Candidates
from dexgen.flows.sweep.npu.rows import CANNOT_RUN, all_broken, confirmed_row, screen_errors
from dexgen.flows.sweep.npu.screening import Screen
from dexgen.flows.sweep.npu.work import NetworkWork, confirmation
from dexgen.flows.sweep.results import Swept, results_of, tool_versions
from dexgen.flows.sweep.spec import Point, Search, Spec
from dexgen.flows.sweep.store import Outcome, Store
from dexgen.npu.design import npu_of

log = logging.getLogger(__name__)

_SPREAD_SHARE = 0.3
_ROUNDS = 10
_SHORTLIST = 10
_RETRIES = 3
"""How often others are built in place of designs that do not hold."""
_SAME_PATH = 0.9
"""Another array's critical path is taken to be at least this part of one that was measured."""


class Searcher:
    """Reads and checks the spec's files at once, and raises `BadInput` if they or its limits cannot be met."""

    def __init__(self, spec: Spec, search: Search) -> None:
        self._spec, self._search = spec, search
        self._networks = [NetworkWork(spec, workload) for workload in search.workloads]
        self._candidates = Candidates(search, spec.limits.get("area", math.inf), spec.seed)
        share = _SPREAD_SHARE if self._candidates.combinations > search.candidates else 1
        self._points = self._candidates.first(math.ceil(share * search.candidates))
        axes = search.axes.values()
        varied = [name for name, f in WEIGHABLE.items() if any(len(own.get(f.column, ())) > 1 for own in axes)]
        self._weighed = list(dict.fromkeys(["area", "latency", "energy", *varied, spec.objective]))
        self._ranking = [spec.objective, *self._weighed]

    def run(self, store: Store) -> Swept:
        spec, search = self._spec, self._search
        estimates = self._screen(store)
        built, outcomes = self._confirm(store, estimates)
        rows = [built.get(index, row) for index, row in enumerate(estimates)]
        standing = [row | {"status": final["status"]} for row, final in zip(estimates, rows, strict=True)]
        eligible = list(built) if search.confirm else list(range(len(rows)))
        place = recommend([rows[index] for index in eligible], self._ranking)
        best = None if place is None else eligible[place]
        front = pareto_front(standing, self._weighed)
        results = results_of(spec, rows, self._weighed, set(front), best)
        results["tools"] = tool_versions(outcomes.values())
        results["models"] = [
            asdict(own) | {"limits": {FIGURES[name].column: limit for name, limit in own.limits.items()}}
            for own in search.workloads
        ]
        others = [index for index in (front or range(len(rows))) if index not in built]
        listed = [*built, *sorted(others, key=lambda index: self._rank(rows[index]))[:_SHORTLIST]]
        results["shortlist"] = [index + 1 for index in listed]
        results["combinations"] = self._candidates.combinations
        results["screen_errors"] = [
            {"point": index + 1, "fitted": is_fitted(npu_of(self._points[index].design)), **error}
            for index, row in built.items()
            for error in screen_errors(estimates[index], row, search.workloads)
        ]
        return Swept(results, None if best is None else outcomes.get(best))

    def _broken(self, row: Row) -> dict[str, float]:
        return all_broken(row, self._search.workloads, self._spec.limits)

    def _rank(self, row: Row) -> list[float]:
        """Those within the limits come first, and the rest by how far they are from that."""
        if row["status"] == CANNOT_RUN:
            return [math.inf, -row["sram_kib"]]
        return [sum(self._broken(row).values()), *costs_of(row, self._ranking)]

    def _screen(self, store: Store) -> list[Row]:
        """A row for each of the points, which it adds to."""
        wanted, points, rows = self._search.candidates, self._points, list[Row]()
        names = ", ".join(workload.name for workload in self._search.workloads)
        log.info("Screening up to %d NPUs on %s", min(wanted, self._candidates.combinations), names)
        screen = Screen(self._search, self._networks, self._spec.limits, store)
        while len(rows) < len(points):
            rows += screen.rows(points[len(rows) :])
            ranked = sorted(range(len(rows)), key=lambda index: self._rank(rows[index]))
            log.info("%d screened: the best so far is %s", len(rows), points[ranked[0]].design)
            front = [points[index] for index in pareto_front(rows, self._weighed)]
            count = min(-(-wanted // _ROUNDS), wanted - len(points))
            points += self._candidates.near([points[index] for index in ranked], front, count)
        return rows

    def _confirm(self, store: Store, estimates: Sequence[Row]) -> tuple[dict[int, Row], dict[int, Outcome]]:
        """The rows of those that were built, and their facts, by their places among the points."""
        spec, search, built, outcomes = self._spec, self._search, dict[int, Row](), dict[int, Outcome]()
        for attempt in range(1 + _RETRIES):
            held = sum(row["status"] == OK for row in built.values())
            if held >= search.confirm or (attempt and held):
                break
            chosen = self._promising(estimates, built)[: search.confirm]
            pairs = {index: confirmation(spec, self._networks, self._points[index], index + 1) for index in chosen}
            for index in chosen:
                log.info("Confirming point %d, %s", index + 1, self._points[index].design)
            store.run(task for pair in pairs.values() for task in pair)
            for index, pair in pairs.items():
                checked, measured = map(store.outcome, pair)
                row = confirmed_row(self._points[index], search.workloads, checked, measured, spec.limits)
                built[index], outcomes[index] = row | {"details": store.details(pair[1])}, checked | measured
                log.info("Point %d is %s", index + 1, ": ".join(filter(None, (row["status"], row["cause"]))))
            if any(built[index]["status"] not in (OK, OVER_LIMIT, MISSED) for index in chosen):
                break  # A mismatch or a broken tool is no reason to take another design.
        return built, outcomes

    def _promising(self, estimates: Sequence[Row], built: dict[int, Row]) -> list[int]:
        """The front of those that are left and should hold, going by what the `built` ones showed. Best first."""
        factors: dict[str, float] = {}
        for index, row in built.items():
            for column, estimated in estimates[index].items():
                if column.endswith(("_um2", "latency_s", "_j", "_w")) and row.get(column) and estimated:
                    factors[column] = max(factors.get(column, 1), row[column] / estimated)
        missed = [
            (self._points[index], row["critical_path_ns"]) for index, row in built.items() if row["status"] == MISSED
        ]
        left = {}
        for index, row in enumerate(estimates):
            if row["status"] == OK and index not in built and not _would_miss(self._points[index], missed):
                corrected = row | {column: row[column] * factor for column, factor in factors.items()}
                left[index] = corrected | status_of(self._broken(corrected))
        holding = [index for index, row in left.items() if row["status"] == OK]
        front = [holding[place] for place in pareto_front([left[index] for index in holding], self._weighed)]
        return sorted(front, key=lambda index: self._rank(left[index]))


def _would_miss(point: Point, missed: Sequence[tuple[Point, float]]) -> bool:
    """`missed` has points that did miss their period, with their critical paths."""

    def array(each: Point) -> tuple[object, ...]:
        return each.design.engine, each.design.groups, each.design.lanes

    return any(point.period_ns < path * (1 if array(point) == array(other) else _SAME_PATH) for other, path in missed)
