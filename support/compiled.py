"""Loops that Numba compiles. They allocate nothing, so they need no reference counts, and compile sooner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """For a function that Python calls. It is compiled on first use, and kept on disk until its file changes."""
    return cast(F, njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: F) -> F:
    """For one that only a kernel calls."""
    return cast(F, njit(**_INNER)(function))
