"""A tool's processes, which never outlive their time limit, a Ctrl-C, or dexgen itself."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from dexgen.errors import ToolError

# Our end of the script's standard input closes however we die, and the watcher then ends the whole group.
_WATCHED = 'exec 3<&0; (read _ <&3; kill -9 0) & exec /bin/sh "$0" </dev/null 3<&-'

_running: set[int] = set()
_stoppers: list[object] = []


def execute(script: Path, log: Path, seconds: float, temporary: Path) -> None:
    """Run a shell script in a process group of its own, with all its output in `log`."""
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, script],
            env={**os.environ, "TMPDIR": str(temporary)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            process_group=0,
        ) as process,
    ):
        try:
            _running.add(process.pid)
            status = 0 if _stoppers else process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise ToolError(f"it ran past its limit of {seconds:g} s") from None
        finally:
            _running.discard(process.pid)
            _kill(process.pid)
    if _stoppers:
        raise KeyboardInterrupt
    if status:
        raise ToolError(f"it exited with status {status}")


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
