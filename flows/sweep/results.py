"""A sweep's rows as its results, and the files that hold them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dexgen import __version__
from dexgen.config import config_text
from dexgen.design import Design, all_options
from dexgen.flows.report.facts import SWEEP_FILE, SWEEP_FORMAT
from dexgen.flows.report.reporting import write_report
from dexgen.flows.sweep.choice import Row, csv_text
from dexgen.flows.sweep.figures import FIGURES
from dexgen.flows.sweep.spec import Spec
from dexgen.flows.sweep.store import Outcome
from dexgen.flows.sweep.typed import MEMORY_KEYS
from dexgen.support.files import json_text
from dexgen.support.folder import Content, publish

SECTION = "sweep"
OUTPUTS = {"csv": "results.csv", "pareto_csv": "pareto.csv", "config": "recommended.toml", "json": SWEEP_FILE}
_WITH_UNITS = {
    "period_ns": "{:g} ns",
    "sram_kib": "{} KiB",
    "memory_bytes_per_clock": "memory {:g} B/clock",
    "memory_latency": "memory latency {}",
}


class Swept(NamedTuple):
    """The results, and the recommended design's facts for the report if it was built."""

    results: dict[str, Any]
    facts: Outcome | None


def tool_versions(outcomes: Iterable[Outcome]) -> dict[str, str]:
    tools = dict[str, dict[str, None]]()
    for result in (outcome.get(section) or {} for outcome in outcomes for section in ("verify", "synth")):
        for tool, version in result.get("tools", {}).items():
            tools.setdefault(tool, {})[version] = None
    return {tool: " and ".join(versions) for tool, versions in tools.items()}


def results_of(
    spec: Spec, rows: list[Row], weighed: Sequence[str], front: Collection[int], best: int | None
) -> dict[str, Any]:
    """`front` and `best` are places in `rows`, each of which gains its number, its name and those two marks."""
    keys = ("engine", *all_options(), "period_ns", *MEMORY_KEYS, "model", "plan")
    settings = [name for name in keys if any(name in row for row in rows)]
    varied = [name for name in settings if len({row[name] for row in rows if name in row}) > 1]
    if spec.search:  # The others follow from these.
        open_keys = {key for axes in spec.search.axes.values() for key, values in axes.items() if len(values) > 1}
        varied = [name for name in varied if name.removesuffix("_ns") in open_keys]
    for index, row in enumerate(rows):
        row |= {"point": index + 1, "pareto": index in front, "recommended": index == best, "name": _name(row, varied)}
    first, last = ["point", *settings, "status", "pareto", "recommended"], ["cause", "details"]
    found = dict.fromkeys(name for row in rows for name in row)
    columns = [*first, *(name for name in found if name not in (*first, *last, "name", "exit_status")), *last]
    return {
        "version": __version__,
        "objective": spec.objective,
        "weighed": list(weighed),
        "limits": {FIGURES[name].column: limit for name, limit in spec.limits.items()},
        "inputs": spec.inputs,
        **spec.platform.as_dict(),
        "seed": spec.seed,
        "columns": columns,
        "points": rows,
        "pareto": [index + 1 for index in sorted(front, key=lambda index: FIGURES["area"].of(rows[index]))],
        "recommended": None if best is None else rows[best],
    }


def _name(row: Row, varied: Sequence[str]) -> str:
    """The size, and whatever else tells the point from others."""
    words = [f"{row['engine']} {row['groups']}x{row['lanes']}"]
    for name in (name for name in varied if name in row and name not in ("engine", "groups", "lanes")):
        value = row[name]
        if isinstance(value, tuple):
            value = "+".join(value) or "none"
        words.append(_WITH_UNITS.get(name, f"{name} {{}}" if name in all_options() else "{}").format(value))
    return ", ".join(words)


def write_results(root: Path, results: dict[str, Any], facts: Outcome | None) -> dict[str, Any]:
    """Returns the path of each file, or None for one that is left out."""
    rows, columns, best = results["points"], results["columns"], results["recommended"]
    contents: dict[str, Content | None] = {
        "csv": csv_text(rows, columns),
        "pareto_csv": csv_text([rows[number - 1] for number in results["pareto"]], columns),
        "config": best and config_text(Design(**{name: best.get(name) for name in ("engine", *all_options())})),
        "json": json_text({**results, "recommended_facts": facts}, SWEEP_FORMAT),
    }
    publish(root, SECTION, {OUTPUTS[key]: content for key, content in contents.items() if content})
    paths = {key: content and str(root / OUTPUTS[key]) for key, content in contents.items()}
    return {**paths, "report": write_report(root)["report"]}
