"""Points as rows of figures; the Pareto front; and the design to recommend."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dexgen.errors import CheckFailed
from dexgen.flows.sweep.figures import FIGURES
from dexgen.flows.sweep.spec import EXACT, Point

Row = dict[str, Any]
OK, OVER_LIMIT, MISSED, FAILED = "ok", "over limit", "timing missed", "failed"


def row_of(point: Point, checked: Mapping[str, Any], measured: Mapping[str, Any], limits: Mapping[str, float]) -> Row:
    """The point's figures, with None for those that a failure left out. Network figures are for one sample."""
    verify, synth = checked.get("verify") or {}, measured.get("synth") or {}
    row: Row = {**point.design.as_dict(), "period_ns": point.period_ns}
    row |= {"model": point.model, "plan": point.plan or EXACT} if point.model else {}
    row |= {name: synth.get(name) for name in ("area_um2", "cells", "critical_path_ns", "timing_met")}
    if point.design.has_shell:
        row |= {name: synth.get(name) for name in ("memory_bits", "memory_area_um2", "total_area_um2")}
    row |= {"verified": verify.get("passed", False), "transactions": verify.get("transactions")}
    row["peak_gmac_s"] = measured.get("peak_gmac_s")
    if point.model:
        run, power = measured.get("network"), measured.get("power")
        row |= {name: run and run[name] / run["samples"] for name in ("cycles", "clocks")}
        row["latency_s"] = run and run["clocks"] * point.period_ns / run["samples"] / 1e9
        row["energy_j"] = power and power["energy_j"] / measured["energy_samples"]
        row["energy_error_j"] = power and power["error_j"] / measured["energy_samples"]
        row["power_w"] = power and power["power_w"]
        row |= {
            name: run and run[name] for name in ("saved_percent", "metric", "accuracy", "accuracy_loss", "labelled")
        }
        row |= {"accuracy": run["agreement"]} if run and not run["labelled"] else {}

    mismatch = {"failure": verify["failure"], "exit_status": CheckFailed.exit_status} if "failure" in verify else {}
    if failed := next((outcome for outcome in (mismatch, checked, measured) if "failure" in outcome), None):
        return row | {"status": FAILED, "cause": failed["failure"], "exit_status": failed["exit_status"]}
    if not row["timing_met"]:
        cause = f"the critical path takes {row['critical_path_ns']:g} ns of {point.period_ns:g} ns"
        return row | {"status": MISSED, "cause": cause}
    broken = [
        f"{figure.column} is {row[figure.column]:.6g}, {'under' if figure.more_is_better else 'over'} {limit:.6g}"
        for figure, limit in ((FIGURES[name], limit) for name, limit in limits.items())
        if figure.cost(row[figure.column]) > figure.cost(limit)
    ]
    return row | {"status": OVER_LIMIT if broken else OK, "cause": "; ".join(broken) or None}


def _costs(row: Row, names: Sequence[str]) -> list[float]:
    return [FIGURES[name].cost(row[FIGURES[name].column]) for name in names]


def pareto_front(rows: Sequence[Row], names: Sequence[str]) -> list[int]:
    """The working points, within the limits or not, that no other matches in all figures and beats in one."""
    working = [index for index, row in enumerate(rows) if row["status"] in (OK, OVER_LIMIT)]
    costs = np.array([_costs(rows[index], names) for index in working])
    beaten = (((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs)
    return [index for index, lost in zip(working, beaten, strict=True) if not lost]


def recommend(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """Of the points within the limits, the best in the first figure. The others break ties, in order."""
    within = [index for index, row in enumerate(rows) if row["status"] == OK]
    return min(within, key=lambda index: _costs(rows[index], names), default=None)


def csv_text(rows: Sequence[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(row.get(name)) for name in columns] for row in rows)])
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, tuple | list):
        return ",".join(value) or "none"
    if isinstance(value, str):  # One line, which a spreadsheet must not take for a formula.
        line = " ".join(value.split())
        return f"'{line}" if line.startswith(tuple("=+-@")) else line
    return value
