"""The engines. Each is a package here that defines `ENGINE` and has a `hardware` module.

A package's `__init__` imports neither MyHDL nor NumPy, because `dexgen --help` reads it.
`hardware` defines `top(design) -> Module` and `describe(design) -> dict`, the constants for `design.json`.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass

from dexgen.options import Option, Subset

DEFAULT_ENGINE = "dex"
_SHARED = "array"  # what `stream` and `parallel` are both built from
POLICY_NAMES = ("end", "sign", "prune", "skip")
POLICIES = Subset("policies", POLICY_NAMES, POLICY_NAMES, "Early exits to build: end,sign,prune,skip, or none.")


@dataclass(frozen=True)
class InNpu:
    """An engine as the array of an NPU: the bit planes that a lane takes in a clock, and its options there."""

    planes: int
    options: tuple[Option, ...]


@dataclass(frozen=True)
class Engine:
    """An engine's name and the design options it takes, `groups` and `lanes` among them."""

    name: str
    summary: str
    options: tuple[Option, ...]
    in_npu: InNpu | None = None


@functools.cache
def engines() -> Mapping[str, Engine]:
    """Every engine, by name."""
    packages = (found.name for found in pkgutil.iter_modules(__path__) if found.ispkg and found.name != _SHARED)
    return {name: importlib.import_module(f"{__name__}.{name}").ENGINE for name in packages}
