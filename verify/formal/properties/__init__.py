"""Promises of the RTL, each proved for every input and every power-up state.

A module here that is named as an engine lists that engine's promises in `properties(design)`. Each is a Verilog
harness: the body of a module in which the ports of one module of the design, `dut`, are wires of the same names.
A wire that the harness leaves undriven takes any value on any clock. No bit of its output `bad` may ever rise.
"""

from __future__ import annotations

import importlib
import importlib.util
import logging
from collections.abc import Sequence
from typing import Any

from dexgen.design import Design
from dexgen.generated import Generated
from dexgen.support.tools import parallel_map
from dexgen.verify.formal.harness import Property, prove
from dexgen.verify.formal.properties.handshake import results_are_held

log = logging.getLogger(__name__)


def properties_of(design: Design) -> Sequence[Property]:
    name = f"{__name__}.{design.engine}"
    if importlib.util.find_spec(name):
        return list(importlib.import_module(name).properties(design))
    return [results_are_held(design, ())]


def prove_properties(generated: Generated, seconds: float) -> dict[str, dict[str, Any]]:
    """What each promise of the design's engine claims, and the verdict on the Verilog now in the folder.

    An NPU has none: its array is not the engine's top module.
    """
    if generated.design.is_npu:
        return {}
    promises = properties_of(generated.design.core)
    log.info("Proving: %s", ", ".join(promise.name for promise in promises))
    verdicts = parallel_map(lambda promise: prove(promise, generated, seconds), promises)
    return {p.name: {**verdict.as_dict(), "claim": p.claim} for p, verdict in zip(promises, verdicts, strict=True)}
