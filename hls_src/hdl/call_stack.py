"""A quick `inspect.stack` for MyHDL, which asks for the whole stack at every process and every block.

The real one finds the source of each frame, which would be a third of the time to generate an NPU. MyHDL 0.11.52
reads only an entry's frame and its function's name.
"""

from __future__ import annotations

import inspect
import sys
import traceback
from types import FrameType, SimpleNamespace

from myhdl import _block, _instance


def _stack() -> list[tuple[FrameType, str, int, str]]:
    frames = traceback.walk_stack(sys._getframe(1))
    return [(frame, frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]


def use_quick_stack() -> None:
    """In those two modules of MyHDL, and nowhere else."""
    _block.inspect = _instance.inspect = SimpleNamespace(**{**vars(inspect), "stack": _stack})
