"""Points as rows of figures; the Pareto front; and the design to recommend."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dexgen.errors import CheckFailed
from dexgen.flows.sweep.figures import FIGURES, WEIGHABLE
from dexgen.flows.sweep.spec import EXACT, Point

Row = dict[str, Any]
OK, OVER_LIMIT, MISSED, FAILED = "ok", "over limit", "timing missed", "failed"


def built_figures(point: Point, checked: Mapping[str, Any], measured: Mapping[str, Any]) -> Row:
    """What verification and synthesis found."""
    verify, synth = checked.get("verify") or {}, measured.get("synth") or {}
    row = {name: synth.get(name) for name in ("area_um2", "cells", "critical_path_ns", "timing_met")}
    if point.design.has_shell:
        row |= {name: synth.get(name) for name in ("memory_bits", "memory_area_um2", "total_area_um2")}
    row |= {"verified": verify.get("passed", False), "transactions": verify.get("transactions")}
    return row | {"peak_gmac_s": measured.get("peak_gmac_s")}


def row_of(point: Point, checked: Mapping[str, Any], measured: Mapping[str, Any], limits: Mapping[str, float]) -> Row:
    """The point's figures, with None for those that a failure left out. Network figures are for one sample."""
    row: Row = {**point.design.as_dict(), "period_ns": point.period_ns}
    row |= {"model": point.model, "plan": point.plan or EXACT} if point.model else {}
    row |= built_figures(point, checked, measured)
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

    return row | (fault_of(row, checked, measured) or status_of(broken_limits(row, limits)))


def fault_of(row: Row, checked: Mapping[str, Any], measured: Mapping[str, Any]) -> Row | None:
    """The status and its cause, if a design that was built does not work."""
    verify = checked.get("verify") or {}
    mismatch = {"failure": verify["failure"], "exit_status": CheckFailed.exit_status} if "failure" in verify else {}
    if failed := next((outcome for outcome in (mismatch, checked, measured) if "failure" in outcome), None):
        return {"status": FAILED, "cause": failed["failure"], "exit_status": failed["exit_status"]}
    if row["timing_met"]:
        return None
    cause = f"the critical path takes {row['critical_path_ns']:g} ns of {row['period_ns']:g} ns"
    return {"status": MISSED, "cause": cause}


def broken_limits(row: Row, limits: Mapping[str, float], prefix: str = "") -> dict[str, float]:
    """For each limit that is broken, a sentence and the part by which. `prefix` starts the columns' names."""
    broken = {}
    for figure, limit in ((FIGURES[name], limit) for name, limit in limits.items()):
        column = prefix + figure.column_in({} if prefix else row)
        if (excess := figure.cost(row[column]) - figure.cost(limit)) > 0:
            side = "under" if figure.more_is_better else "over"
            broken[f"{column} is {row[column]:.6g}, {side} {limit:.6g}"] = excess / (limit or 1)
    return broken


def status_of(broken: Collection[str]) -> Row:
    return {"status": OVER_LIMIT if broken else OK, "cause": "; ".join(broken) or None}


def costs_of(row: Row, names: Sequence[str]) -> list[float]:
    return [WEIGHABLE[name].cost(WEIGHABLE[name].of(row)) for name in names]


def pareto_front(rows: Sequence[Row], names: Sequence[str]) -> list[int]:
    """The working points, within the limits or not, that no other matches in all figures and beats in one."""
    working = [index for index, row in enumerate(rows) if row["status"] in (OK, OVER_LIMIT)]
    costs = np.array([costs_of(rows[index], names) for index in working])
    beaten = (((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs)
    return [index for index, lost in zip(working, beaten, strict=True) if not lost]


def recommend(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """Of the points within the limits, the best in the first figure. The others break ties, in order."""
    within = [index for index, row in enumerate(rows) if row["status"] == OK]
    return min(within, key=lambda index: costs_of(rows[index], names), default=None)


def csv_text(rows: Sequence[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([map(_cell, columns), *([_cell(row.get(name)) for name in columns] for row in rows)])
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
