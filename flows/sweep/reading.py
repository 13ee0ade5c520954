"""A sweep's TOML file, read into the points that it asks for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dexgen.config import lower_keys, read_toml
from dexgen.constraints import DEFAULT_PERIOD_NS
from dexgen.design import SCAN, SETTINGS, Design, all_options, default_engine, options_of
from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.flows.asic.synthesis import check_settings, default_period_ns
from dexgen.flows.sweep.figures import FIGURES
from dexgen.flows.sweep.npu.reading import read_search
from dexgen.flows.sweep.spec import EXACT, Point, Spec, platform_of
from dexgen.flows.sweep.typed import (
    OF_A_SEARCH,
    PER_ENGINE,
    SHARED,
    Table,
    file_in,
    inner_table,
    items_of,
    known_keys,
    names_in,
    option_values,
    read_limits,
    read_periods,
    refuse_over,
    texts,
)
from dexgen.options import Choice, Value, read_seed
from dexgen.shell import NPU, OUTPUTS, SHELL
from dexgen.support.files import StrPath
from dexgen.support.values import whole_number

SPEC_FORMAT = 1
_OF_THE_MODEL = ("inputs", "plan", "sign", "batch", "energy_samples")


def read_spec(source: StrPath | Table) -> Spec:
    """The spec in a TOML file, or in a mapping of the same keys, whose paths are from the working folder."""
    if isinstance(source, Mapping):
        return _read(lower_keys(source, "the spec"), Path())
    table = read_toml(source, SPEC_FORMAT)
    try:
        return _read(table, Path(source).parent)
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from error


def _read(typed: Table, folder: Path) -> Spec:
    if not typed:
        raise BadInput("the spec is empty: give it options to sweep, such as groups = [4, 8]")
    table = known_keys(typed, (*all_options(), *PER_ENGINE, *SHARED, *OF_A_SEARCH, *engines()), "key")
    several = "models" in table or len(items_of("model", table.get("model", ""))) > 1
    if several or ("model" in table and (NPU in _shells(table) or ("inputs" not in table and not _has_design(table)))):
        return read_search(table, folder)
    if stray := next((name for name in OF_A_SEARCH if name in table), None):
        raise BadInput(f"`{stray}` is for a sweep of NPUs: name its networks in `models`")
    own = {
        engine: known_keys(inner_table(table, engine), (*options_of(engine), *PER_ENGINE), f"key under [{engine}]")
        for engine in table
        if engine in engines()
    }
    engine_option = Choice("engine", DEFAULT_ENGINE, tuple(engines()), "")
    usual = default_engine(NPU if NPU in _shells(table) else SHELL.default)
    chosen = list(map(str, option_values(engine_option, table.get("engine", list(own) or usual))))
    if idle := [engine for engine in own if engine not in chosen]:
        raise BadInput(f"there is a table [{idle[0]}], but `engine` does not name {idle[0]}")
    for name in all_options():
        if name in table and not any(name in options_of(engine) for engine in chosen):
            raise BadInput(f"{name} is not an option of {' or '.join(chosen)}")

    tables = {engine: {**table, **own.get(engine, {})} for engine in chosen}
    has_model = "inputs" in table
    for engine, merged in tables.items():
        if "model" in merged and not has_model:
            raise BadInput("a model needs `inputs`: a .npy batch, or a .npz with inputs in x and labels in y")
        if "model" not in merged and (strays := [name for name in _OF_THE_MODEL if name in merged]):
            raise BadInput(f"`{strays[0]}` needs a `model`" + f" for {engine}" * (len(chosen) > 1))
    objective = Choice("objective", "", tuple(FIGURES), "").read(
        table.get("objective", "latency" if has_model else "throughput")
    )
    limits = read_limits(inner_table(table, "limits"))
    if not has_model and (unscored := [name for name in (objective, *limits) if FIGURES[name].needs_model]):
        raise BadInput(f"{unscored[0]} is measured on a network: give `model` and `inputs`")

    liberty, source = (
        tuple(texts("liberty", table["liberty"])) if "liberty" in table else (),
        file_in(table, "platform"),
    )
    period = default_period_ns(platform_of(folder, liberty, (), source)) if source else DEFAULT_PERIOD_NS
    tables = {engine: {"period": period, **merged} for engine, merged in tables.items()}
    points = [
        p for engine, merged in tables.items() for shell in _shells(merged) for p in _points(engine, shell, merged)
    ]
    refuse_over(len(points))
    spec = Spec(
        folder,
        tuple(dict.fromkeys(points)),
        file_in(table, "inputs"),
        names_in(table, "sign"),
        whole_number("batch", table.get("batch", 1), 1, 2**20),
        whole_number("energy_samples", table.get("energy_samples", 1), 1, 2**20),
        liberty,
        names_in(table, "dont_use"),
        read_seed(table.get("seed", 0)),
        objective,
        limits,
        source,
    )
    used = {OUTPUTS.name, SHELL.name, SCAN.name}.union(*(point.design.as_dict() for point in spec.points))
    for name in (name for name in all_options() if name not in used and any(name in t for t in tables.values())):
        if shells := " or ".join(f'"{shell}"' for shell, names in SETTINGS.items() if name in names):
            raise BadInput(f"{name} is a setting of the shell: add shell = {shells}")
        raise BadInput(f"an NPU has no option {name!r}")
    if has_model and any(point.design.has_shell for point in spec.points):
        raise BadInput("the AXI shell's energy cannot be measured on the gates: leave out `shell`, or the model")
    check_settings(DEFAULT_PERIOD_NS, spec.platform)
    return spec


def _has_design(table: Table) -> bool:
    return any(name in table for name in ("engine", *all_options(), *engines()))


def _shells(table: Table) -> list[str]:
    return list(map(str, option_values(SHELL, table.get(SHELL.name, SHELL.default))))


def _points(engine: str, shell: str, table: Table) -> Iterator[Point]:
    if shell != NPU and not options_of(engine, shell):
        shell = SHELL.default
    axes: dict[str, list[Value]] = {}
    for name, option in options_of(engine, shell).items():
        try:
            axes |= {name: option_values(option, table[name])} if name in table and option != SHELL else {}
        except BadInput as error:
            others = f" (a table [{engine}] can give that engine its own {name})"
            raise BadInput(f"for {engine}, {error}{others if engine != DEFAULT_ENGINE else ''}") from error
    periods = read_periods(table["period"])
    plans = [None if plan.strip().lower() == EXACT else plan for plan in texts("plan", table.get("plan", EXACT))]
    refuse_over(math.prod(map(len, axes.values())) * len(periods) * len(plans))
    for values, period, plan in itertools.product(itertools.product(*axes.values()), periods, plans):
        options: dict[str, Any] = dict(zip(axes, values, strict=True))
        yield Point(Design(engine, shell=shell, **options), period, file_in(table, "model"), plan)
