"""A quicker `inspect` for MyHDL, which asks for the whole stack at every process and every block, and for the source of
every process several times.

The real `stack` finds the source of each frame. With the rest, that would be half of the time to generate an NPU.
MyHDL 0.11.52 reads only an entry's frame and its function's name.
"""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
from types import FrameType, FunctionType, SimpleNamespace

from myhdl import _block, _instance, _util

_lines_of_code = functools.cache(inspect.getsourcelines)


def _stack() -> list[tuple[FrameType, str, int, str]]:
    frames = traceback.walk_stack(sys._getframe(1))
    return [(frame, frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]


def _lines(function: FunctionType) -> tuple[list[str], int]:
    return _lines_of_code(function.__code__)


def _source(function: FunctionType) -> str:
    return "".join(_lines(function)[0])


def use_quick_inspect() -> None:
    """In those three modules of MyHDL, and nowhere else."""
    quick = {"stack": _stack, "getsourcelines": _lines, "getsource": _source}
    _block.inspect = _instance.inspect = _util.inspect = SimpleNamespace(**vars(inspect) | quick)
