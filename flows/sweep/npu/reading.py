"""The spec of a sweep of NPUs: its networks, and the sizes that it gives or leaves open."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dexgen.config import lower_keys
from dexgen.constraints import DEFAULT_PERIOD_NS
from dexgen.design import Design, all_options, default_engine, options_of
from dexgen.engines import engines
from dexgen.errors import BadInput
from dexgen.flows.sweep.figures import FIGURES
from dexgen.flows.sweep.spec import EXACT, Search, Spec, Workload
from dexgen.flows.sweep.typed import (
    MAX_POINTS,
    PLATFORM_KEYS,
    Table,
    file_in,
    inner_table,
    items_of,
    known_keys,
    listed,
    names_in,
    option_values,
    read_limits,
    read_periods,
)
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory
from dexgen.options import Choice, read_seed
from dexgen.shell import NPU, SHELL
from dexgen.support.values import real_number, whole_number

CANDIDATES = 500
MOST_MODELS = 64
MOST_COMBINATIONS = 2**19
_BEATS = (16, 24, 32, 48, 64, 96, 128)
_LADDERS = {
    "groups": (8, 16, 32, 64, 128),
    "tile": (4, 8, 14, 28, 49, 64),
    "requantizers": (1, 2, 4, 8, 16, 32),
    "sram_kib": (16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024, 1536, 2048, 3072, 4096),
}
"""The values that are tried where the spec gives none. Tiles of 14, 28 and 49 divide the images of many networks."""
_OF_A_MODEL = ("model", "inputs", "plan", "sign")
_OF_ONE_INFERENCE = ("latency", "energy")
_UNRELATED = ("accuracy", "accuracy_loss")


def read_search(table: Table, folder: Path) -> Spec:
    """From the spec's `table`, whose keys are all known."""
    if option_values(SHELL, table.get(SHELL.name, NPU)) != [NPU]:
        raise BadInput(f'only NPUs are swept on `models`: leave out `shell`, or make it "{NPU}"')
    if other := next((name for name in PLATFORM_KEYS if name in table), None):
        raise BadInput(
            f"NPUs are screened by figures for Nangate45: leave out `{other}`, and give it to `dexgen run` with the"
            " recommended design"
        )
    if "batch" in table:
        raise BadInput("an NPU runs one whole sample at a time: leave out `batch`")
    objective = Choice("objective", "", tuple(FIGURES), "").read(table.get("objective", "latency"))
    limits = read_limits(inner_table(table, "limits"))
    if unrelated := next((name for name in (objective, *limits) if name in _UNRELATED), None):
        raise BadInput(f"{unrelated} is the same on every NPU, and is set by the budget of `dexgen calibrate`")
    confirm = table.get("confirm", 1)
    search = Search(
        _workloads(table),
        _axes(table),
        whole_number("candidates", table.get("candidates", CANDIDATES), 1, MAX_POINTS),
        MAX_POINTS if str(confirm).strip().lower() == "front" else whole_number("confirm", confirm, 0, MAX_POINTS),
    )
    samples, seed = whole_number("energy_samples", table.get("energy_samples", 1), 1, 2**20), table.get("seed", 0)
    return Spec(folder, (), None, (), 1, samples, (), (), read_seed(seed), objective, limits, search=search)


def _workloads(table: Table) -> tuple[Workload, ...]:
    if "models" in table and "model" in table:
        raise BadInput("give `model` or `models`, not both")
    entries = items_of("models", table.get("models", table.get("model")))
    if len(entries) > MOST_MODELS:
        raise BadInput(f"that is {len(entries)} models, over the limit of {MOST_MODELS} for one sweep")
    shared = {name: table[name] for name in _OF_A_MODEL[1:] if name in table}
    if shared and len(entries) > 1:
        name = next(iter(shared))
        raise BadInput(f'`{name}` belongs to one model: list each as {{model = "FILE", {name} = "..."}}')
    workloads, seen = [], Counter[str]()
    for entry in entries:
        own = lower_keys(entry, "a model's table") if isinstance(entry, Mapping) else {"model": entry}
        own = shared | known_keys(own, (*_OF_A_MODEL, "runs", "limits"), "key of a model")
        if not (model := file_in(own, "model")):
            raise BadInput('each table in `models` needs its file, as model = "FILE"')
        limits = read_limits(inner_table(own, "limits"))
        if stray := next((name for name in limits if name not in _OF_ONE_INFERENCE), None):
            raise BadInput(f"a model's own limits are on its latency and energy: put {stray} in the table [limits]")
        plan, name = file_in(own, "plan") or EXACT, Path(model).stem
        seen[name] += 1
        workloads.append(
            Workload(
                name if seen[name] == 1 else f"{name}/{seen[name]}",
                model,
                file_in(own, "inputs"),
                None if plan.strip().lower() == EXACT else plan,
                names_in(own, "sign"),
                real_number("runs", own.get("runs", 1), 1e-9, 1e9),
                limits,
            )
        )
    return tuple(workloads)


def _axes(table: Table) -> dict[str, dict[str, Sequence[Any]]]:
    """Of the engines that are named or, if none is, of all that can take the spec's values."""
    able = sorted((name for name in engines() if options_of(name, NPU)), key=lambda name: name != default_engine(NPU))
    option, tabled = Choice("engine", able[0], tuple(able), ""), [name for name in table if name in engines()]
    named = option_values(option, table.get("engine", tabled)) if tabled or "engine" in table else []
    if idle := [engine for engine in tabled if engine not in named]:
        raise BadInput(f"there is a table [{idle[0]}], but `engine` does not name {idle[0]}")
    axes, refusals = {}, []
    for engine in map(str, named or able):
        own = known_keys(inner_table(table, engine), (*options_of(engine, NPU), "period"), f"key under [{engine}]")
        try:
            axes[engine] = _axes_of(engine, {**table, **own})
        except BadInput as error:
            refusals.append(BadInput(f"for {engine}, {error}") if named[1:] else error)
    if refusals and (named or not axes):
        raise refusals[0]
    if (count := sum(math.prod(map(len, own.values())) for own in axes.values())) > MOST_COMBINATIONS:
        raise BadInput(
            f"that is {count:,} combinations to choose from, over the limit of {MOST_COMBINATIONS:,}: list fewer"
            " values, or give some of groups, lanes, tile, requantizers and sram_kib"
        )
    return axes


def _axes_of(engine: str, table: Table) -> dict[str, Sequence[Any]]:
    options, array = options_of(engine, NPU), engines()[engine].in_npu
    assert array
    for name in (name for name in all_options() if name in table and name not in options):
        Design(engine, shell=NPU, **{name: items_of(name, table[name])[0]})  # It says why not.
    axes: dict[str, Sequence[Any]] = {**_LADDERS, "lanes": [beat // array.planes for beat in _BEATS]}
    for name in (name for name in options if name in table and name != SHELL.name):
        axes[name] = sorted(option_values(options[name], table[name]))
    rates = listed("memory_bytes_per_clock", table.get("memory_bytes_per_clock", Memory.bytes_per_clock))
    latencies = listed("memory_latency", table.get("memory_latency", Memory.latency))
    return axes | {
        "period": sorted(set(read_periods(table.get("period", DEFAULT_PERIOD_NS)))),
        "memory_bytes_per_clock": sorted({checked_memory(Memory(rate)).bytes_per_clock for rate in rates}),
        "memory_latency": sorted({checked_memory(Memory(latency=latency)).latency for latency in latencies}),
    }
