"""An NPU's energy without its gates: events times fitted coefficients, on Nangate45, and the memories' constants."""

from __future__ import annotations

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dexgen.compiler.npu.costs import usual_planes
from dexgen.compiler.npu.passes import beat_counts
from dexgen.compiler.npu.scheduling import Estimate
from dexgen.compiler.npu.stages import Stage
from dexgen.compiler.npu.timing import Counts
from dexgen.flows.npu.energy.events import (
    Events,
    Floats,
    Records,
    as_computes,
    compute_events,
    parallel_steps,
    sizes,
    transfer_events,
    unused_bank_bytes,
)
from dexgen.flows.system.model import MIB, Constants, load_constants
from dexgen.npu.shape import Npu

COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.toml")
Coefficients = Mapping[str, Mapping[str, Mapping[str, float]]]
"""One array's tables of that file, each by block and then by event or size."""


class Joules(NamedTuple):
    """`logic_j` and `sram_j` include their leakage."""

    logic_j: float
    sram_j: float
    external_j: float

    @property
    def energy_j(self) -> float:
        return sum(self)


def array_name(npu: Npu) -> str:
    return "serial" if npu.serial else "parallel"


@cache
def _totals(array: str) -> dict[str, Counter[str]]:
    """Each table's coefficients, added up over the blocks."""
    tables: Coefficients = tomllib.loads(COEFFICIENTS_FILE.read_text())[array]
    return {table: sum(map(Counter, blocks.values()), Counter[str]()) for table, blocks in tables.items()}


_paper_constants = cache(load_constants)


def events_j(events: Events, npu: Npu) -> Floats:
    """What the logic spends on each command's `events`, beyond what idle clocks would."""
    each_fj = _totals(array_name(npu))["event_fj"]
    return np.asarray(sum(1e-15 * each_fj[name] * counts for name, counts in events.items()))


def _by_size(table: str, npu: Npu) -> float:
    return sum(_totals(array_name(npu))[table][name] * size for name, size in sizes(npu).items())


def leakage_w(npu: Npu) -> float:
    """Of the logic."""
    return 1e-9 * _by_size("leakage_nw", npu)


def external_j(moved_bytes: float, constants: Constants) -> float:
    return 8e-12 * constants.external_pj_per_bit * moved_bytes


def _joules(
    npu: Npu, computing_j: float, clocks: float, moved: float, read: float, written: float, constants: Constants | None
) -> Joules:
    """`moved` bytes cross the bus, and the SRAM's banks read and write the others."""
    c = constants or _paper_constants()
    seconds = clocks / c.clock_mhz / 1e6
    moving_j = float(events_j(transfer_events(np.array(moved), npu), npu))
    logic_j = computing_j + moving_j + 1e-15 * _by_size("clock_fj", npu) * clocks + leakage_w(npu) * seconds
    sram_j = 1e-12 * (c.sram_read_pj_per_byte * read + c.sram_write_pj_per_byte * written)
    sram_j += 1e-3 * c.sram_leakage_mw_per_mib * npu.sram_bytes / MIB * seconds
    return Joules(logic_j, sram_j, external_j(moved, c))


def _usual_steps(stages: Sequence[Stage], npu: Npu, planes: Mapping[str, float]) -> tuple[Records, Floats]:
    computes = as_computes([sweep for stage in stages for sweep in stage.sweeps], npu)
    if not npu.serial:
        return computes, parallel_steps(computes, npu).astype(np.float64)
    used = [usual_planes(sweep, planes.get(stage.name)) for stage in stages for sweep in stage.sweeps]
    return computes, beat_counts(computes, npu) * np.array(used)


def estimated_energy(
    stages: Sequence[Stage],
    estimate: Estimate,
    npu: Npu,
    planes: Mapping[str, float] | None = None,
    constants: Constants | None = None,
) -> Joules:
    """Of one inference of `stages`, from what `scheduling.estimate` gave for them with the same `planes`.

    `constants` has the clock rate and the memories' energies, and is by default the DEX paper's.
    """
    computes, steps = _usual_steps(stages, npu, planes or {})
    computing_j = float(events_j(compute_events(computes, steps, npu), npu).sum())
    read, written = (float(unused.sum()) for unused in unused_bank_bytes(computes, npu))
    moved = estimate.bytes_read + estimate.bytes_written
    read, written = read + estimate.sram_bytes_read, written + estimate.sram_bytes_written
    return _joules(npu, computing_j, estimate.clocks, moved, read, written, constants)


def counted_energy(stage: Stage, counts: Counts, npu: Npu, runs: int = 1, constants: Constants | None = None) -> Joules:
    """Of `runs` runs of `stage`, which together came to `counts` on the timing model.

    It sees the planes that beats take, and so `skip`. It does not see outputs leave early.
    """
    computes, steps = _usual_steps([stage], npu, {})
    steps *= counts.array_clocks / runs / max(steps.sum(), 1)
    computing_j = runs * float(events_j(compute_events(computes, steps, npu), npu).sum())
    read, written = (npu.bank_bytes * count for count in (counts.bank_reads, counts.bank_writes))
    return _joules(npu, computing_j, counts.clocks, counts.external_bytes, read, written, constants)
