"""What the page works out for an NPU: its networks' runs, their timelines, and a sweep's estimates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dexgen.constraints import DEFAULT_PERIOD_NS
from dexgen.flows.report.charts import Axis
from dexgen.flows.report.units import unit_for

Row = Mapping[str, Any]
CLOCKS = {
    "array_clocks": "multiplying",
    "stall_transfers": "waits for external memory",
    "stall_weights": "for weights",
    "stall_inputs": "for inputs",
    "stall_outputs": "for the requantizers",
    "other": "pooling, and changing commands",
}
CAUSES = {
    "stall_transfers": "external memory",
    "stall_weights": "weights",
    "stall_inputs": "inputs",
    "stall_outputs": "requantizers",
    "other": "other",
}
ENERGY = {"logic_j": "logic", "sram_j": "SRAM", "external_j": "external memory"}
ERROR_NAMES = {"total_area_um2": "area", "area_um2": "the logic's area", "clocks": "clocks", "energy_j": "energy"}
LANES = {"computes": "array", "loads": "loads", "stores": "stores"}
WIDTH, SRAM_HEIGHT = 1000, 64
_COLOURS = 5
_LONGEST_NAME = 26
_THINNEST = 0.4


def runs_of(facts: Row) -> list[dict[str, Any]]:
    """Each network that has run on the design, with figures for one inference. Without `power` it has no energy."""
    period_ns = facts.get("synth", {}).get("period_ns", DEFAULT_PERIOD_NS)
    network, power = facts.get("network"), facts.get("power")
    if "models" in facts:
        return [_run(own["network"], own["power"], period_ns, own["name"]) for own in facts["models"]]
    if network and power and _work(network) == _work(power["inference"]):
        return [_run(network, power, period_ns)]
    runs = [_run({**power["inference"], "workload": power["workload"]}, power, period_ns)] if power else []
    return runs + ([_run(network, None, period_ns)] if network else [])


def _work(run: Row) -> object:
    """What is the same in two runs of one model and plan on the same inputs."""
    return run["memory"], run["samples"], [(layer["name"], layer["clocks"]) for layer in run["layers"]]


def _run(run: Row, power: Row | None, period_ns: float, name: str = "") -> dict[str, Any]:
    samples, measured = run["samples"], power["inference"]["samples"] if power else 1
    layers = [_layer(layer, samples) for layer in run["layers"]]
    return {
        **run,
        "name": name or run["workload"].partition(",")[0],
        "period_ns": period_ns,
        "latency_s": run["clocks"] / samples * period_ns / 1e9,
        "layers": layers,
        "total": _layer({**run, "name": "all", "kind": ""}, samples),
        "power": power,
        "energy": power and {part: power[part] / measured for part in ENERGY},
        "energy_j": power and power["energy_j"] / measured,
        "energy_samples": measured,
    }


def _layer(layer: Row, samples: int) -> dict[str, Any]:
    """For one sample. `parts` add up to its clocks, and `cause` is the stall that takes the most of them."""
    parts = {name: layer[name] / samples for name in CLOCKS if name in layer}
    parts["other"] = max(0, layer["clocks"] / samples - sum(parts.values()))
    counts = {name: layer[name] / samples for name in ("clocks", "bytes_read", "bytes_written", "external_bytes")}
    cause = max((name for name in parts if name != "array_clocks"), key=parts.__getitem__)
    return {**layer, **counts, "parts": parts, "cause": cause}


def area_parts(facts: Row) -> dict[str, float]:
    """The array, the rest of the logic, and the memories. Where the Verilog was edited, the array may not be found."""
    synth, cores = facts["synth"], (node.get("parts", {}) for node in facts["blocks"]["nodes"])
    array = sum(parts["array"]["area_um2"] for parts in cores if "array" in parts)
    return {"array": array, "other": synth["area_um2"] - array, "memories": synth["memory_area_um2"]}


def timeline(run: Row, sram_bytes: int) -> dict[str, Any]:
    """Paths that are `WIDTH` wide: for each lane one for each layer, and the outline of the SRAM in use."""
    line = run["timeline"]
    clocks = max(line["clocks"], 1)
    lanes = {}
    for key, name in LANES.items():
        paths = defaultdict[int, str](str)
        for start, end, layer in line[key]:
            width = max(WIDTH * (end - start) / clocks, _THINNEST)
            paths[layer] += f"M{WIDTH * start / clocks:.1f} 0h{width:.1f}v1h-{width:.1f}z"
        lanes[name] = [
            {"path": path, "style": f"s{layer % _COLOURS}", "tip": run["layers"][layer]["name"]}
            for layer, path in paths.items()
        ]
    steps = "".join(
        f"H{WIDTH * clock / clocks:.1f}V{SRAM_HEIGHT * (1 - used / sram_bytes):.1f}"
        for clock, used in line["sram_in_use"]
    )
    unit, size = unit_for([clocks], "count")
    ticks = Axis("", 0, clocks / size, False, 0, 100).ticks
    return {
        "lanes": lanes,
        "sram": f"M0 {SRAM_HEIGHT}{steps}H{WIDTH}V{SRAM_HEIGHT}z",
        "ticks": [(at, f"{text} {unit}" if at else text) for at, text in ticks if at < 90],
    }


def model_rows(sweep: Row, row: Row) -> list[dict[str, Any]]:
    """Each of the sweep's models, with its figures in `row`."""
    figures = ("clocks", "latency_s", "energy_j")
    return [{**model, **{name: row[f"{model['name']}.{name}"] for name in figures}} for model in sweep["models"]]


def shortlist(sweep: Row) -> list[Row]:
    """The rows that were built, and the next best."""
    return [sweep["points"][number - 1] for number in sweep["shortlist"]]


def round_of(models: Iterable[Row]) -> str:
    return ", ".join(f"{own['name']} " + ("once" if own["runs"] == 1 else f"{own['runs']:g} times") for own in models)


def short_name(layer: str) -> str:
    """The end of a long name. TFLite joins the names of fused operators with semicolons."""
    first = layer.partition(";")[0]
    return first if len(first) <= _LONGEST_NAME else f"…{first[1 - _LONGEST_NAME :]}"


def worst_errors(errors: Iterable[Row]) -> dict[str, float]:
    """For each figure, the screen's largest error in percent."""
    ranked = sorted(errors, key=lambda error: abs(error["error_percent"]))
    worst = {error["figure"]: error["error_percent"] for error in ranked}
    return {name: worst[name] for name in ERROR_NAMES if name in worst}


def largest(rows: Sequence[Row], key: str, count: int) -> list[Row]:
    return sorted(rows, key=lambda row: -row[key])[:count]
