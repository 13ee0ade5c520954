"""Tasks run on an executor, and their results kept in the sweep's folder so that none runs twice."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dexgen.flows.sweep.tasks import failure_of
from dexgen.flows.sweep.work import Task
from dexgen.support.executors import SchedulerLost
from dexgen.support.files import read_json
from dexgen.support.outputs import write_json

log = logging.getLogger(__name__)

POINT_FORMAT = 1
Outcome = dict[str, Any]


@contextmanager
def alone_in(root: Path) -> Iterator[None]:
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


class Store:
    """Each result is stored as it comes. Failures are not, so that the next sweep tries them again."""

    def __init__(self, root: Path, executor: Executor) -> None:
        self._root, self._executor = root, executor
        self._failures: dict[str, Outcome] = {}
        self._run: set[str] = set()
        self._reused: set[str] = set()

    @property
    def counts(self) -> dict[str, int]:
        return {"tasks_run": len(self._run), "tasks_reused": len(self._reused - self._run)}

    def waiting(self, tasks: Iterable[Task]) -> list[Task]:
        """Those that have not run yet, once each."""
        unique = {task.path: task for task in tasks}
        self._reused |= {path for path in unique if _finished(self._root / path)}
        return [task for path, task in unique.items() if path not in self._reused and path not in self._failures]

    def run(self, tasks: Iterable[Task], level: int = logging.INFO) -> None:
        """Those that are waiting, the largest first. Each one's end is logged at `level`."""
        waiting = sorted(self.waiting(tasks), key=lambda task: -task.size)
        futures = {self._executor.submit(task.function, task.settings, *task.files): task for task in waiting}
        for done, future in enumerate(as_completed(list(futures)), 1):
            task = futures.pop(future)
            if isinstance(error := future.exception(), SchedulerLost):
                raise error
            outcome = failure_of(error) if isinstance(error, Exception) else future.result()
            self._run.add(task.path)
            if "failure" in outcome:
                self._failures[task.path] = outcome
            else:
                write_json(self._root / task.path, outcome, POINT_FORMAT, "sweep point")
            cause = outcome.get("failure") or outcome.get("verify", {}).get("failure")
            ending = f"FAILED: {cause.splitlines()[0]}" if cause else f"{outcome['seconds']:.0f} s"
            log.log(level, "%d of %d: %s: %s", done, len(waiting), task.label, ending)

    def outcome(self, task: Task) -> Outcome:
        return self._failures.get(task.path) or read_json(self._root / task.path, POINT_FORMAT)

    def details(self, task: Task) -> str | None:
        """The file that has its outcome."""
        return None if task.path in self._failures else task.path

    def outcomes(self, pattern: str) -> Iterator[Outcome]:
        """All that are stored in files whose names match."""
        for path in filter(_finished, sorted(self._root.glob(pattern))):
            self._reused.add(path.relative_to(self._root).as_posix())
            yield read_json(path, POINT_FORMAT)
