"""The figures that designs are compared by: their names, units and direction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

TOTAL_AREA = "total_area_um2"


@dataclass(frozen=True)
class Figure:
    """`column` is in base units. `aliases` are the other names of a limit, each with its size in those."""

    name: str
    column: str
    more_is_better: bool = False
    needs_model: bool = True
    aliases: Mapping[str, float] = field(default_factory=dict)

    def column_in(self, row: Mapping[str, Any]) -> str:
        """Where a row has memories, its area counts them."""
        return TOTAL_AREA if self.name == "area" and TOTAL_AREA in row else self.column

    def of(self, row: Mapping[str, Any]) -> float:
        return float(row[self.column_in(row)])

    def cost(self, value: float) -> float:
        """`value`, signed so that less is better."""
        return -value if self.more_is_better else value


FIGURES = {
    figure.name: figure
    for figure in (
        Figure("area", "area_um2", needs_model=False, aliases={"area_mm2": 1e6}),
        Figure("throughput", "peak_gmac_s", more_is_better=True, needs_model=False),
        Figure("latency", "latency_s", aliases={"latency_ms": 1e-3, "latency_us": 1e-6}),
        Figure("energy", "energy_j", aliases={"energy_mj": 1e-3, "energy_uj": 1e-6, "energy_nj": 1e-9}),
        Figure("power", "power_w", aliases={"power_mw": 1e-3}),
        Figure("accuracy", "accuracy", more_is_better=True),
        Figure("accuracy_loss", "accuracy_loss"),
    )
}
WEIGHABLE = FIGURES | {
    "memory_bandwidth": Figure("memory_bandwidth", "memory_bytes_per_clock"),
    "memory_latency": Figure("memory_latency", "memory_latency", more_is_better=True),
}
"""A front also weighs what an NPU asks of its memory: the less bandwidth and the more latency it bears, the better."""


def front_figures(has_model: bool) -> list[str]:
    """What the Pareto front weighs."""
    return ["area", "latency", "energy", "accuracy"] if has_model else ["area", "throughput"]
