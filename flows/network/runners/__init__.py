"""Engines that run networks in their own way, such as from float weights.

A module here, named as the engine, may define `infer` and `calibrate`. The public function of that name loads
and checks what it was given, and hands over to it. `isc.py` names two such functions, which show the arguments.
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
