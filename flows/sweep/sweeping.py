"""`sweep`: the points of a spec verified and measured, or NPUs searched for, and the results written."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from dexgen.errors import BadInput
from dexgen.flows.report.reporting import check_page
from dexgen.flows.sweep.choice import pareto_front, recommend, row_of
from dexgen.flows.sweep.figures import front_figures
from dexgen.flows.sweep.reading import read_spec
from dexgen.flows.sweep.results import OUTPUTS, SECTION, Swept, results_of, tool_versions, write_results
from dexgen.flows.sweep.spec import Spec
from dexgen.flows.sweep.store import Store, alone_in
from dexgen.flows.sweep.work import Task, Work
from dexgen.generated import DESIGN_FILE
from dexgen.provenance import DEXGEN, MadeFrom, record, source_digest
from dexgen.support.executors import open_executor
from dexgen.support.files import StrPath
from dexgen.support.folder import check_section
from dexgen.support.outputs import claimed_inputs, claims, protect

log = logging.getLogger(__name__)


@claims("spec")
def run_sweep(
    spec: StrPath | Mapping[str, Any],
    folder: StrPath,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """Run the points of `spec` that `folder` does not hold yet, and write the results of all of them there.

    Args:
        spec: A TOML file, or a mapping with the same keys.
        folder: Gets the results, the recommended design and the report.
        jobs: How many local processes run the points. By default, one for each core.
        scheduler: The address of a Dask cluster to run them on instead.
        executor: Or one of the caller's, which must give each task a process to itself.

    Returns:
        What `results.json` holds: a row for each of the `points`, the numbers of those on the `pareto` front, and the
        `recommended` row or None. A point that fails is there, not raised.

    Raises:
        BadInput: The spec or one of its files cannot be used. That is found before any work.
    """
    wanted, root = read_spec(spec), Path(folder)
    if (root / DESIGN_FILE).exists():
        raise BadInput(f"{root} holds a generated design: give the sweep a folder of its own")
    protect(map(wanted.path, wanted.files()))
    sweep = _prepared(wanted)
    made_from = _made_from(wanted, spec, root)
    check_section(root, SECTION, OUTPUTS.values())
    check_page(root)
    with nullcontext(executor) if executor else open_executor(jobs, scheduler) as pool, alone_in(root):
        results, facts = sweep(store := Store(root, pool))
        paths = write_results(root, {**results, "made_from": made_from}, facts)
    return {**results, **store.counts, **paths}


def _prepared(spec: Spec) -> Callable[[Store], Swept]:
    """The sweep, with all its files read and checked."""
    if spec.search:
        from dexgen.flows.sweep.npu.searching import Searcher

        return Searcher(spec, spec.search).run
    work = Work(spec)
    numbered = enumerate(spec.points, 1)
    return partial(_every_point, spec, [(work.verification(p, n), work.measurement(p, n)) for n, p in numbered])


def _every_point(spec: Spec, pairs: list[tuple[Task, Task]], store: Store) -> Swept:
    tasks = {task.path: task for pair in pairs for task in pair}
    waiting = store.waiting(tasks.values())
    log.info("%d points: %d tasks to run, %d done before", len(pairs), len(waiting), len(tasks) - len(waiting))
    store.run(waiting)
    rows = [
        {
            **row_of(point, store.outcome(checks), store.outcome(measures), spec.limits),
            "details": store.details(measures),
        }
        for point, (checks, measures) in zip(spec.points, pairs, strict=True)
    ]
    if any(point.design.has_shell for point in spec.points):
        rows = [{"total_area_um2": row["area_um2"], **row} for row in rows]
    weighed = list(dict.fromkeys([*front_figures(spec.inputs is not None), spec.objective]))
    best = recommend(rows, [spec.objective, *weighed])
    results = results_of(spec, rows, weighed, set(pareto_front(rows, weighed)), best)
    results["tools"] = tool_versions(map(store.outcome, tasks.values()))
    return Swept(results, None if best is None else store.outcome(pairs[best][0]) | store.outcome(pairs[best][1]))


def _made_from(spec: Spec, source: StrPath | Mapping[str, Any], root: Path) -> MadeFrom:
    """The spec's own file is left out: the results list their points, and stay true of them."""
    models = [spec.path(each.model) for each in spec.scored if each.model]
    plans = [spec.path(each.plan) for each in spec.scored if each.plan]
    others = [path for path in claimed_inputs() if isinstance(source, Mapping) or not Path(path).samefile(source)]
    libraries = spec.platform.files if spec.platform.source else spec.platform.given
    files = record(
        root,
        liberty=libraries,
        model=models,
        plan=plans,
        input=others,
    )
    return [{"role": DEXGEN, "sha256": source_digest()}, *files]
