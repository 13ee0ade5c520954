"""An NPU's row of figures: as the screen estimates them, or as they are once it has been built."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dexgen.flows.npu.area import estimated_area
from dexgen.flows.sweep.choice import Row, broken_limits, built_figures, fault_of, status_of
from dexgen.flows.sweep.figures import TOTAL_AREA
from dexgen.flows.sweep.spec import Point, Workload
from dexgen.flows.sweep.typed import MEMORY_KEYS
from dexgen.npu.design import npu_of

ESTIMATED, CONFIRMED = "estimated", "confirmed"
CANNOT_RUN = "cannot run"
_PARTS = ("logic_j", "sram_j", "external_j")
_SUMMED = ("clocks", "latency_s", "energy_j", *_PARTS, "external_bytes")
_BY_MODEL = ("clocks", "latency_s", "energy_j")
Limits = Mapping[str, float]


def all_broken(row: Row, workloads: Sequence[Workload], limits: Limits) -> dict[str, float]:
    """As `broken_limits`, with each model's own."""
    own = (broken_limits(row, workload.limits, f"{workload.name}.") for workload in workloads)
    return broken_limits(row, limits) | {text: excess for broken in own for text, excess in broken.items()}


def _settings(point: Point, figures: str) -> Row:
    assert point.memory
    memory = dict(zip(MEMORY_KEYS, (point.memory.bytes_per_clock, point.memory.latency), strict=True))
    return {**point.design.as_dict(), "period_ns": point.period_ns, **memory, "figures": figures}


def _round(point: Point, workloads: Sequence[Workload], inferences: Sequence[Mapping[str, float]]) -> Row:
    """The figures of one round, and of one inference of each model."""
    row: Row = dict.fromkeys((*_SUMMED, "power_w"), 0.0)
    for workload, given in zip(workloads, inferences, strict=True):
        own = {
            **given,
            "latency_s": given["clocks"] * point.period_ns / 1e9,
            "energy_j": sum(map(given.__getitem__, _PARTS)),
        }
        row |= {name: row[name] + workload.runs * own[name] for name in _SUMMED}
        row |= {f"{workload.name}.{name}": own[name] for name in _BY_MODEL}
    return row | {"power_w": row["energy_j"] / row["latency_s"]}


def estimated_row(
    point: Point, workloads: Sequence[Workload], estimates: Sequence[Mapping[str, Any]], limits: Limits
) -> Row:
    """From the screen's `estimates`, one for each workload."""
    area = estimated_area(npu := npu_of(point.design))
    row = _settings(point, ESTIMATED) | {"area_um2": area.logic_um2, "memory_area_um2": area.memory_um2}
    row |= {TOTAL_AREA: sum(area), "peak_gmac_s": npu.peak_macs_per_clock / point.period_ns}
    for workload, own in zip(workloads, estimates, strict=True):
        if "refusal" in own:
            return row | {"status": CANNOT_RUN, "cause": f"in {workload.name}, {own['refusal']}"}
    row |= _round(point, workloads, estimates)
    return row | status_of(all_broken(row, workloads, limits))


def confirmed_row(
    point: Point, workloads: Sequence[Workload], checked: Mapping[str, Any], measured: Mapping[str, Any], limits: Limits
) -> Row:
    """From the outcomes of its two tasks. It lacks the figures that a fault left out."""
    row = _settings(point, CONFIRMED) | built_figures(point, checked, measured)
    if len(models := measured.get("models", ())) == len(workloads):
        inferences = [
            {name: own["network"][name] / own["network"]["samples"] for name in ("clocks", "external_bytes")}
            | {name: own["power"][name] / own["energy_samples"] for name in _PARTS}
            for own in models
        ]
        row |= _round(point, workloads, inferences)
        row |= {f"{own['name']}.accuracy": own["network"]["accuracy"] for own in models if own["network"]["labelled"]}
    return row | (fault_of(row, checked, measured) or status_of(all_broken(row, workloads, limits)))


def screen_errors(estimated: Row, confirmed: Row, workloads: Sequence[Workload]) -> list[dict[str, Any]]:
    """How far the screen was off, in each figure that was confirmed."""
    columns: dict[str, tuple[str | None, str]] = {name: (None, name) for name in (TOTAL_AREA, "area_um2")}
    columns |= {f"{own.name}.{name}": (own.name, name) for name in ("clocks", "energy_j") for own in workloads}
    return [
        {"model": model, "figure": figure, ESTIMATED: estimated[column], CONFIRMED: confirmed[column]}
        | {"error_percent": 100 * (estimated[column] / confirmed[column] - 1)}
        for column, (model, figure) in columns.items()
        if confirmed.get(column)
    ]
