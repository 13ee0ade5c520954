"""What the page works out from a design's facts or a sweep's rows, beyond showing them as they are."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dexgen.design import all_options
from dexgen.flows.report.charts import Mark, scatter
from dexgen.flows.report.units import column, quantity

Row = Mapping[str, Any]
_LOSS_SHOWN = 4  # Budgets. Trials that lose more would flatten the ones that matter.
_CHECKS = {"verify": "RTL", "gates": "netlist", "routed": "routed netlist"}
_LAYOUT = {
    "area_um2": ("cell area", "µm²"),
    "cells": ("cells", ""),
    "slack_ns": ("setup slack", "ns"),
    "register_slack_ns": ("setup slack at the flip-flops", "ns"),
    "hold_slack_ns": ("hold slack", "ns"),
    "power_w": ("power", "W"),
    "fj_per_mac": ("energy", "fJ/MAC"),
}
_POLICY_KEYS = ("policies", "plan")
MORE_IS_BETTER = ("peak_gmac_s", "accuracy")


def short_name(path: str) -> str:
    """A module without its parents, the common prefix, or the hash that tells like modules apart."""
    return re.sub(r"^dexgen_|_[0-9a-f]{6}$", "", path.rpartition("/")[2])


def path_legs(stages: Sequence[Row]) -> list[dict[str, Any]]:
    """The critical path as runs of cells within one instance."""
    legs, reached = [], 0.0
    for instance, run in itertools.groupby(stages, lambda stage: "/".join(stage["pin"].split("/")[:-2])):
        cells = list(run)
        legs.append({"name": instance or "top level", "cells": cells, "from": reached, "to": cells[-1]["arrival_ns"]})
        reached = cells[-1]["arrival_ns"]
    return legs


def digit_cells(row: Row) -> list[dict[str, Any]]:
    """A transaction's cycles. Its digits fill the last of them: those before are the online delay."""
    stream = row["digits"] or []
    digits = [None] * (row["full_cycles"] - len(stream)) + stream
    return [{"digit": digit, "saved": cycle >= row["cycles"]} for cycle, digit in enumerate(digits)]


def is_labelled(run: Row) -> bool:
    """Whether a network was scored against labels. Results of format 1 do not say, but without them `exact` is 100."""
    return bool(run.get("labelled", run["exact_accuracy"] != 100))


def trade_off(record: Row) -> dict[str, Any] | None:
    """Accuracy lost against work saved, for the trials of the calibration that made a plan.

    Trials that failed the budget are marked so. Those that lose too much for the chart lie along its top.
    """
    if not record.get("pairs"):
        return None
    plans, most = record["calibration"]["plans"], _LOSS_SHOWN * max(record["budget"], 0.5)
    work = record.get("objective", "cycles")

    def mark(trial: Row, exact: Row, style: str, name: str, label: str = "") -> Mark:
        saved, failed = (
            saved_percent(record, trial, exact),
            not trial.get("admitted", trial["loss"] <= record["budget"]),
        )
        tip = f"{name}: saves {saved:.2f} %, loses {trial['loss']:.2f} points" + ", and fails the budget" * failed
        style += " beyond" if trial["loss"] > most else " failed" * failed
        return Mark(saved, min(trial["loss"], most), style, tip.replace("None", "off"), label)

    pairs = record["pairs"]
    marks = [mark(pair, pairs[0], "dim", f"skip {pair['skip']}, prune {pair['prune']}") for pair in pairs]
    rungs = [mark(rung, plans["exact"], "s0", "per layer") for rung in record["ladder"]]
    named = {name.replace("_", " "): {**plan, "admitted": True} for name, plan in plans.items()}
    chart = scatter(
        [*marks, *rungs, *(mark(plan, plans["exact"], "s1 best", name, name) for name, plan in named.items())],
        (f"{work} saved, %", f"{record['metric']} lost in the worst score, points"),
        sorted((rung.x, rung.y) for rung in rungs),
        (None, record["budget"]),
        may_log=False,
    )
    return chart | {"work": work, "most": most, "beyond": sum("beyond" in each.style for each in (*marks, *rungs))}


def saved_percent(record: Row, trial: Row, exact: Row) -> float:
    """Of cycles or, where an NPU's calibration has an objective, of that."""
    if "objective" in record:
        return float(100 * (1 - trial["effort"] / max(exact["effort"], 1)))
    return float(trial["saved_percent"])


def front_chart(sweep: Row, across: str, up: str) -> dict[str, Any] | None:
    """Every working point. The staircase is the best that any of them does at each value `across`."""
    rows = [row for row in sweep["points"] if row["status"] in ("ok", "over limit")]
    if not rows:
        return None
    x, y = column(across, rows), column(up, rows)
    engines = list(dict.fromkeys(row["engine"] for row in rows))
    screened = "models" in sweep

    def style(row: Row) -> str:
        if screened and row["figures"] == "estimated":
            return "small" if row["pareto"] else "faint"
        return "" if row["pareto"] or screened else "hollow"

    marks = [
        Mark(
            row[across] / x.size,
            row[up] / y.size,
            f"s{engines.index(row['engine'])} {style(row)}{' best' * row['recommended']}",
            f"{row['point']}. {row['name']}: {x.text(row)} {x.unit}, {y.text(row)} {y.unit}",
            str(row["point"]) * (row["figures"] == "confirmed" or row["recommended"] if screened else row["pareto"]),
        )
        for row in sorted(rows, key=lambda row: (row["recommended"], row.get("figures") == "confirmed", row["pareto"]))
    ]
    sign, steps = -1 if up in MORE_IS_BETTER else 1, list[tuple[float, float]]()
    for mark in sorted(marks, key=lambda mark: (mark.x, sign * mark.y)):
        if not steps or sign * mark.y < sign * steps[-1][1]:
            steps += [*((mark.x, last) for _, last in steps[-1:]), (mark.x, mark.y)]
    limits = [(limit := sweep["limits"].get(c.key.removeprefix("total_"))) and limit / c.size for c in (x, y)]
    return scatter(marks, (x.heading, y.heading), steps, (limits[0], limits[1])) | {"engines": engines}


def design_of(row: Row) -> dict[str, Any]:
    """The design's options in a sweep's row."""
    return {name: value for name, value in row.items() if name in ("engine", *all_options())}


def policy_rows(sweep: Row) -> list[Row]:
    """The scored points that differ from the recommended one only in their policies and plan."""
    best, columns = sweep["recommended"], sweep["columns"]
    same = [name for name in columns[1 : columns.index("status")] if name not in _POLICY_KEYS]
    scored = [row for row in sweep["points"] if best and row.get("energy_j")]
    rows = [row for row in scored if all(row.get(name) == best.get(name) for name in same)]
    return rows if len(rows) > 1 else []


def checks(facts: Row) -> dict[str, Row]:
    """The simulations that pass or fail, by what they check."""
    found = {title: facts[section] for section, title in _CHECKS.items() if section in facts}
    return found | ({"FPGA netlist": replay} if (replay := facts.get("fpga", {}).get("replay")) else {})


def simulators(facts: Row) -> dict[str, str]:
    versions = {name: version for check in checks(facts).values() for name, version in check.get("tools", {}).items()}
    return versions | {"dexgen": facts["version"]}


def proofs(formal: Row) -> dict[str, Row]:
    """Each claim and its verdict. The netlist's modules are one claim, which is proved only if they all are."""
    rows: dict[str, Row] = {}
    for kind, name, claim in (
        ("modules", "netlist", "each synthesised module equals its RTL"),
        ("layout", "routed netlist", "the layout's netlist equals the synthesised one"),
    ):
        if verdicts := {proof["status"] for proof in formal.get(kind, {}).values()}:
            rows[name] = {"claim": claim, "status": min(verdicts - {"proved"}, default="proved")}
    return rows | dict(formal.get("properties", {}))


def layout_rows(pnr: Row) -> list[tuple[str, ...]]:
    """Each figure's name, its value before layout and after, and the change."""
    rows: list[tuple[str, ...]] = []
    for key, (name, unit) in _LAYOUT.items():
        before, after = pnr.get("before_layout", {}).get(key), pnr.get(key)
        if after is None:
            continue
        texts = ["" if x is None else f"{x:.3f} ns" if unit == "ns" else quantity(x, unit) for x in (before, after)]
        change = ""
        if before:
            change = f"{after - before:+.3f} ns" if unit == "ns" else f"{100 * (after / before - 1):+.1f} %"
        rows.append((name, *texts, change))
    return rows
