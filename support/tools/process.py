"""A tool's processes, which never outlive their time limit, a Ctrl-C, or dexgen itself."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dexgen.errors import ToolError
from dexgen.support.disk import check_room

# Our end of the watcher's standard input closes however we die. It then ends the whole group, from a session of its
# own so that it is left to remove the scratch folder. It is our child and not the tool's, so that we can reap it.
_WATCHER = """read _; setsid sh -c 'kill -9 -$0; rm -rf "$1"' $$ "$0"; kill -9 0"""
_POLL_SECONDS = 0.05
# Yosys waits for ABC to echo a path. With no terminal, readline would scroll a long one, and both would wait for ever.
_NO_LINE_EDITING = {"COLUMNS": "5000", "INPUTRC": os.devnull}
# OpenMP's threads would spin while they wait, on cores that another tool could use.
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}

_running: set[int] = set()
_stoppers: list[object] = []


def execute(command: Sequence[str | Path], log: Path, seconds: float, scratch: Path) -> None:
    """Run `command` in a process group of its own, with all its output in `log`.

    It works in `scratch`, a `scratch_dir` that it has to itself, and is stopped before it fills that disk.
    """
    environment = {**_NO_SPINNING, **os.environ, **_NO_LINE_EDITING, "TMPDIR": str(scratch)}
    with log.open("wb") as output, contextlib.ExitStack() as reaping:
        start = functools.partial(subprocess.Popen, cwd=scratch, env=environment, stdout=output, stderr=output)
        watcher = start(["/bin/sh", "-c", _WATCHER, scratch], stdin=subprocess.PIPE, process_group=0)
        group = reaping.enter_context(watcher).pid
        try:
            process = reaping.enter_context(start(command, stdin=subprocess.DEVNULL, process_group=group))
            _running.add(group)
            status = 0 if _stoppers else _wait(process, seconds, scratch)
        finally:
            _running.discard(group)
            _kill(group)
    if _stoppers:
        raise KeyboardInterrupt
    if status:
        raise ToolError(f"it exited with status {status}")


def _wait(process: subprocess.Popen[Any], seconds: float, scratch: Path) -> int:
    began = time.monotonic()
    while process.returncode is None:
        if time.monotonic() - began > seconds:
            raise ToolError(f"it ran past its limit of {seconds:g} s")
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        check_room(scratch)
    return process.returncode


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


@contextlib.contextmanager
def stopping() -> Iterator[None]:
    """End the tools that other threads of this process run, and any they start before the block ends."""
    _stoppers.append(None)
    try:
        for group in list(_running):
            _kill(group)
        yield
    finally:
        _stoppers.pop()
