"""`simulate`: a user's operands through a design."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dexgen.flows.backends import open_backend
from dexgen.flows.operands import Operands, load_job
from dexgen.generated import open_generated
from dexgen.support.arrays import write_npz
from dexgen.support.files import StrPath
from dexgen.support.outputs import claims
from dexgen.verify.backends import check_thresholds
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job, Result, activate

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    """A result and, if it may be inexact, the RMS of its error and of the exact values."""

    error_rms: float | None = None
    exact_rms: float | None = None


@claims("operands", output="simulation")
def simulate(
    folder: StrPath,
    operands: Operands,
    output: StrPath | None = None,
    *,
    mode: str = "linear",
    skip: int | None = None,
    prune: int | None = None,
    on: str = "rtl",
) -> Simulation:
    """Run every window of `operands` against every filter.

    Args:
        folder: A design folder, from `generate`.
        operands: A `.npz` file, or a mapping, with `x`, `w` and perhaps `bias`.
        output: A `.npz` file, which gets `value`, `cycles` and `exit`.
        mode: "linear", "relu" or "sign".
        skip: The threshold of that policy, as a power of two. None turns it off.
        prune: Likewise.
        on: "rtl", "gates" or "model".

    Returns:
        Those three arrays, with the `clocks`.

    Raises:
        BadInput: The design cannot take the operands or thresholds, or the output may not be written.
    """
    generated = open_generated(folder, any_size=True)
    job = load_job(operands, mode, skip, prune)
    check_thresholds(model_of(generated.design), job.thresholds)
    backend = open_backend(on, generated)
    log.info("Running %s windows against %s filters", *(f"{count:,}" for count in job.shape))
    scaled, gain = backend.model.scaled(job)
    result = Simulation(**vars(backend.run(scaled)))
    if gain is not None and job.mode != "sign":
        result = replace(result, value=np.rint(result.value / gain).astype(np.int64))
    if gain is not None or (skip, prune) != (None, None):
        result = _with_error(result, job)
    if output is not None:
        write_npz(
            output, {"value": result.value, "cycles": result.cycles.astype("i4"), "exit": result.exit}, "simulation"
        )
    return result


def _with_error(result: Simulation, job: Job) -> Simulation:
    exact = activate(job.accumulators(), job.mode)
    error, signal = (float(np.sqrt(np.square(values, dtype=float).mean())) for values in (result.value - exact, exact))
    return replace(result, error_rms=error, exact_rms=signal)


def summary(result: Simulation) -> dict[str, Any]:
    return {
        "transactions": result.value.size,
        "cycles": int(result.cycles.sum(dtype="i8")),
        "clocks": result.clocks,
        "exits": result.exit_counts(),
        **({} if result.error_rms is None else {"error_rms": result.error_rms, "exact_rms": result.exact_rms}),
    }
