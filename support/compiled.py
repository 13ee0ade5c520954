"""Loops that Numba compiles. They allocate nothing, so they need no reference counts, and compile sooner."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(*modules: str) -> Callable[[F], F]:
    """For a function that Python calls, and that calls others in `modules`. It is compiled once, and kept on disk.

    Numba notices a change only in the function's own file. So the cache's name has a digest of those modules too, and
    of the whole numbers that they import, which compile to constants.
    """

    def compiled(function: F) -> F:
        digest = 0
        for module in (sys.modules[name] for name in (function.__module__, *modules)):
            numbers = [(name, value) for name, value in vars(module).items() if isinstance(value, int)]
            digest = zlib.crc32(Path(str(module.__file__)).read_bytes() + repr(numbers).encode(), digest)
        function.__qualname__ += f"_{digest:08x}"
        return cast(F, njit(cache=True, nogil=True, **_OPTIONS)(function))

    return compiled


def inner(function: F) -> F:
    """For one that only a kernel calls."""
    return cast(F, njit(**_INNER)(function))
