"""Ctrl-C and the other polite signals, which all unwind a command as `KeyboardInterrupt`."""

from __future__ import annotations

import math
import signal
import sys
import time
from typing import Any

_CLEANING_SECONDS = 2.0
_AGAIN_SECONDS = 0.05
_raised_at = -math.inf


def interrupted() -> bool:
    """Whether a signal has come. Compiled libraries turn its exception into errors of their own."""
    return _raised_at > -math.inf


def _interrupt(number: int, frame: object) -> None:
    global _raised_at
    # People press twice, and `timeout` signals twice. The second must not cut the cleaning short.
    if number == signal.SIGALRM or time.monotonic() - _raised_at > _CLEANING_SECONDS:
        _raised_at = time.monotonic()
        raise KeyboardInterrupt


def _unraisable(event: Any) -> None:
    """Python drops what a finaliser or a callback from C raises, so the interruption is made again."""
    if event.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGALRM, _interrupt)
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)
    elif not interrupted():
        sys.__unraisablehook__(event)


def catch_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _unraisable
