"""Engines that run networks in their own way, such as from float weights.

A module here, named as the engine, may define any of `infer`, `map_network` and `calibrate`. Each then stands
in for the public function of that name: it gets the same arguments (`infer` always gets a `Backend`) and
returns the same kind of result.
"""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from dexgen.design import Design


def own_runner(design: Design, function: str) -> Callable[..., Any] | None:
    module = f"{__name__}.{design.engine}"
    return getattr(importlib.import_module(module), function, None) if importlib.util.find_spec(module) else None
