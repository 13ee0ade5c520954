"""`sweep`: every point of a spec verified and measured, and the results written."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dexgen import __version__
from dexgen.config import config_text
from dexgen.design import all_options
from dexgen.errors import BadInput
from dexgen.flows.report.facts import SWEEP_FILE, SWEEP_FORMAT
from dexgen.flows.report.reporting import check_page, write_report
from dexgen.flows.sweep.choice import Row, csv_text, pareto_front, recommend, row_of
from dexgen.flows.sweep.figures import FIGURES, front_figures
from dexgen.flows.sweep.spec import Spec, read_spec
from dexgen.flows.sweep.tasks import failure_of, perform
from dexgen.flows.sweep.work import Task, Work
from dexgen.generated import DESIGN_FILE
from dexgen.provenance import DEXGEN, MadeFrom, record, source_digest
from dexgen.support.executors import SchedulerLost, open_executor
from dexgen.support.files import StrPath, json_text, read_json
from dexgen.support.folder import Content, check_section, publish
from dexgen.support.outputs import claimed_inputs, claims, protect, write_json

log = logging.getLogger(__name__)

SECTION = "sweep"
POINT_FORMAT = 1
_OUTPUTS = {"csv": "results.csv", "pareto_csv": "pareto.csv", "config": "recommended.toml", "json": SWEEP_FILE}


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

    They run in `jobs` local processes, on the Dask cluster at `scheduler`, or on an `executor` of the caller's,
    which must give each task a process to itself. A point that fails is in the report, not raised.
    """
    wanted, root = read_spec(spec), Path(folder)
    if (root / DESIGN_FILE).exists():
        raise BadInput(f"{root} holds a generated design: give the sweep a folder of its own")
    protect(map(wanted.path, wanted.files()))
    work = Work(wanted)
    made_from = _made_from(wanted, spec, root)
    check_section(root, SECTION, _OUTPUTS.values())
    check_page(root)
    pairs = [(work.verification(point), work.measurement(point)) for point in wanted.points]
    tasks = {task.path: task for pair in pairs for task in pair}
    with nullcontext(executor) if executor else open_executor(jobs, scheduler) as pool, _alone_in(root):
        waiting = [task for path, task in tasks.items() if not _finished(root / path)]
        log.info("%d points: %d tasks to run, %d done before", len(pairs), len(waiting), len(tasks) - len(waiting))
        failures = _run(pool, waiting, root)

        def outcome(task: Task) -> dict[str, Any]:
            return failures.get(task.path) or read_json(root / task.path, POINT_FORMAT)

        rows, tools = [], dict[str, dict[str, None]]()
        for number, (point, pair) in enumerate(zip(wanted.points, pairs, strict=True), 1):
            checked, measured = map(outcome, pair)
            details = None if pair[1].path in failures else pair[1].path
            rows.append({"point": number, **row_of(point, checked, measured, wanted.limits), "details": details})
            for result in (checked.get("verify"), measured.get("synth")):
                for tool, version in (result or {}).get("tools", {}).items():
                    tools.setdefault(tool, {})[version] = None
        results = _choose(wanted, rows)
        results["tools"] = {tool: " and ".join(versions) for tool, versions in tools.items()}
        chosen = results["recommended"] and results["recommended"]["point"] - 1
        facts = None if chosen is None else {**outcome(pairs[chosen][0]), **outcome(pairs[chosen][1])}
        paths = _write(
            root,
            {**results, "made_from": made_from},
            facts,
            None if chosen is None else config_text(wanted.points[chosen].design),
        )
    return {**results, "tasks_run": len(waiting), "tasks_reused": len(tasks) - len(waiting), **paths}


def _made_from(spec: Spec, source: StrPath | Mapping[str, Any], root: Path) -> MadeFrom:
    """The spec's own file is left out: the results list their points, and stay true of them."""
    models = [spec.path(point.model) for point in spec.points if point.model]
    plans = [spec.path(point.plan) for point in spec.points if point.plan]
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


@contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    """A second sweep waits here, and then finds the first one's results."""
    (root / ".dexgen").mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / ".dexgen" / "sweep.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for the sweep that is running in %s", root)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _finished(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0  # A power cut can leave a renamed file empty.


def _run(executor: Executor, tasks: Sequence[Task], root: Path) -> dict[str, dict[str, Any]]:
    """Store each result as it comes. Failures are returned instead, so that the next run tries them again."""

    def size(task: Task) -> int:
        return int(task.settings["design"]["groups"] * task.settings["design"]["lanes"])

    largest_first = sorted(tasks, key=size, reverse=True)
    futures = {executor.submit(perform, task.settings, *task.files): task for task in largest_first}
    failures = {}
    for done, future in enumerate(as_completed(list(futures)), 1):
        task = futures.pop(future)
        if isinstance(error := future.exception(), SchedulerLost):
            raise error
        outcome = failure_of(error) if isinstance(error, Exception) else future.result()
        if "failure" in outcome:
            failures[task.path] = outcome
        else:
            write_json(root / task.path, outcome, POINT_FORMAT, "sweep point")
        cause = outcome.get("failure") or outcome.get("verify", {}).get("failure")
        ending = f"FAILED: {cause.splitlines()[0]}" if cause else f"{outcome['seconds']:.0f} s"
        log.info("%d of %d: %s: %s", done, len(tasks), task.label, ending)
    return failures


def _choose(spec: Spec, rows: list[Row]) -> dict[str, Any]:
    weighed = front_figures(spec.inputs is not None)
    weighed += [spec.objective] * (spec.objective not in weighed)
    front, best = set(pareto_front(rows, weighed)), recommend(rows, [spec.objective, *weighed])
    options = [name for name in ("engine", *all_options()) if any(name in row for row in rows)]
    settings = [name for name in (*options, "period_ns", "model", "plan") if any(name in row for row in rows)]
    varied = [name for name in settings if len({row[name] for row in rows if name in row}) > 1]
    for index, row in enumerate(rows):
        row |= {"pareto": index in front, "recommended": index == best, "name": _name(row, varied)}
    first, last = ["point", *settings, "status", "pareto", "recommended"], ["cause", "details"]
    found = dict.fromkeys(name for row in rows for name in row)
    columns = [*first, *(name for name in found if name not in (*first, *last, "name", "exit_status")), *last]
    return {
        "version": __version__,
        "objective": spec.objective,
        "weighed": weighed,
        "limits": {FIGURES[name].column: limit for name, limit in spec.limits.items()},
        "inputs": spec.inputs,
        **spec.platform.as_dict(),
        "seed": spec.seed,
        "columns": columns,
        "points": rows,
        "pareto": [index + 1 for index in sorted(front, key=lambda index: rows[index]["area_um2"])],
        "recommended": None if best is None else rows[best],
    }


def _name(row: Row, varied: Sequence[str]) -> str:
    """The size, and whatever else tells the point from others."""
    words = [f"{row['engine']} {row['groups']}x{row['lanes']}"]
    for name in (name for name in varied if name in row and name not in ("engine", "groups", "lanes")):
        value = row[name]
        if isinstance(value, tuple):
            value = "+".join(value) or "none"
        words.append(f"{value:g} ns" if name == "period_ns" else f"{name} {value}" if name in all_options() else value)
    return ", ".join(words)


def _write(root: Path, results: dict[str, Any], facts: dict[str, Any] | None, config: str | None) -> dict[str, Any]:
    rows, columns = results["points"], results["columns"]
    contents: dict[str, Content | None] = {
        "csv": csv_text(rows, columns),
        "pareto_csv": csv_text([rows[number - 1] for number in results["pareto"]], columns),
        "config": config,
        "json": json_text({**results, "recommended_facts": facts}, SWEEP_FORMAT),
    }
    publish(root, SECTION, {_OUTPUTS[key]: content for key, content in contents.items() if content})
    paths = {key: content and str(root / _OUTPUTS[key]) for key, content in contents.items()}
    return {**paths, "report": write_report(root)["report"]}
