"""A sweep's TOML file, read into the points that it asks for."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from dexgen.config import lower_keys, read_toml
from dexgen.constraints import DEFAULT_PERIOD_NS
from dexgen.design import SCAN, SETTINGS, Design, all_options, default_engine, options_of
from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.flows.asic.description import KNOWN
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.synthesis import check_settings, default_period_ns
from dexgen.flows.sweep.figures import FIGURES
from dexgen.options import Choice, Option, Subset, Value, read_seed
from dexgen.shell import NPU, OUTPUTS, SHELL
from dexgen.support.files import StrPath
from dexgen.support.values import real_number, unknown, whole_number

SPEC_FORMAT = 1
MAX_POINTS = 4096
EXACT = "exact"
_PER_ENGINE = ("period", "model", "plan")
_OF_THE_MODEL = ("inputs", "plan", "sign", "batch", "energy_samples")
_PLATFORM = ("platform", "liberty", "dont_use")
_SHARED = ("engine", "inputs", "sign", "batch", "energy_samples", *_PLATFORM, "seed", "objective", "limits")
_SYNONYMS = {"period_ns": "period", "input": "inputs", "plans": "plan", "engines": "engine"}
_LIMITS = {name: (f, size) for f in FIGURES.values() for name, size in {f.column: 1.0, **f.aliases}.items()}

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Point:
    """A design at a clock period, and the files that it is scored with, as the spec names them."""

    design: Design
    period_ns: float
    model: str | None
    plan: str | None


@dataclass(frozen=True)
class Spec:
    """`limits` are by figure, in its column's unit. Paths are relative to `folder`."""

    folder: Path
    points: tuple[Point, ...]
    inputs: str | None
    sign: tuple[str, ...]
    batch: int
    energy_samples: int
    liberty: tuple[str, ...]
    dont_use: tuple[str, ...]
    seed: int
    objective: str
    limits: Mapping[str, float]
    platform_source: str | None = None

    def files(self) -> set[str]:
        """Every file that it names."""
        named = (self.inputs, *self.liberty, *(name for point in self.points for name in (point.model, point.plan)))
        return {name for name in named if name}

    @cached_property
    def platform(self) -> Platform:
        return _platform(self.folder, self.liberty, self.dont_use, self.platform_source)

    def path(self, name: str) -> Path:
        return _path(self.folder, name)


def _path(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path raises on a name such as ~copy.onnx)


def _platform(folder: Path, liberty: Iterable[str], dont_use: Iterable[str], source: str | None) -> Platform:
    by_name = source is None or (source in KNOWN and not (folder / source).exists())
    files = [_path(folder, name) for name in liberty]
    return Platform.of(files, dont_use, source if by_name else _path(folder, str(source)))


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
    table = _known(typed, (*all_options(), *_PER_ENGINE, *_SHARED, *engines()), "key")
    own = {
        engine: _known(_table(table, engine), (*options_of(engine), *_PER_ENGINE), f"key under [{engine}]")
        for engine in table
        if engine in engines()
    }
    engine_option = Choice("engine", DEFAULT_ENGINE, tuple(engines()), "")
    usual = default_engine(NPU if NPU in _shells(table) else SHELL.default)
    chosen = list(map(str, _values(engine_option, table.get("engine", list(own) or usual))))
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
    limits = _limits(_table(table, "limits"))
    if not has_model and (unscored := [name for name in (objective, *limits) if FIGURES[name].needs_model]):
        raise BadInput(f"{unscored[0]} is measured on a network: give `model` and `inputs`")

    liberty, source = tuple(_texts("liberty", table["liberty"])) if "liberty" in table else (), _file(table, "platform")
    period = default_period_ns(_platform(folder, liberty, (), source)) if source else DEFAULT_PERIOD_NS
    tables = {engine: {"period": period, **merged} for engine, merged in tables.items()}
    points = [
        p for engine, merged in tables.items() for shell in _shells(merged) for p in _points(engine, shell, merged)
    ]
    _refuse_over(len(points))
    spec = Spec(
        folder,
        tuple(dict.fromkeys(points)),
        _file(table, "inputs"),
        _names(table, "sign"),
        whole_number("batch", table.get("batch", 1), 1, 2**20),
        whole_number("energy_samples", table.get("energy_samples", 1), 1, 2**20),
        liberty,
        _names(table, "dont_use"),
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
        raise BadInput("a shell's energy cannot be measured on the gates: leave out `shell`, or the model")
    check_settings(DEFAULT_PERIOD_NS, spec.platform)
    return spec


def _known(table: Table, names: Iterable[str], what: str) -> dict[str, Any]:
    names, found = list(names), {}
    for typed, value in table.items():
        name = _SYNONYMS.get(typed, typed).replace("-", "_")
        if name not in names and (limit := re.sub("^(max|min)_", "", name)) in (*_LIMITS, *FIGURES):
            raise BadInput(f"{typed} is a limit: write it as {_units(limit)} in a table [limits]")
        if name not in names:
            raise unknown(what, typed, names)
        if name in found:
            raise BadInput(f"{name} is set twice")
        found[name] = value
    return found


def _table(table: Table, name: str) -> Table:
    if not isinstance(inner := table.get(name, {}), Mapping):
        raise BadInput(f"{name} must be a table, under the heading [{name}]")
    return lower_keys(inner, f"[{name}]")


def _units(limit: str) -> str:
    return " or ".join(name for name, (figure, _) in _LIMITS.items() if limit in (name, figure.name))


def _limits(table: Table) -> dict[str, float]:
    limits: dict[str, float] = {}
    for name, given in table.items():
        if name in FIGURES and name not in _LIMITS:
            raise BadInput(f"the limit {name} needs its unit: {_units(name)}")
        if name in (*all_options(), *_PER_ENGINE, *_SHARED):
            raise BadInput(f"{name} is not a limit: move it above the heading [limits]")
        if name not in _LIMITS:
            raise unknown("limit", name, _LIMITS)
        figure, size = _LIMITS[name]
        if figure.name in limits:
            raise BadInput(f"{figure.name} is limited twice")
        limits[figure.name] = float(Decimal(str(real_number(name, given))) * Decimal(str(size)))
    return limits


def _items(name: str, given: object) -> list[Any]:
    if isinstance(given, range):
        _refuse_over(len(given))
    items = list(given) if isinstance(given, list | tuple | range) else [given]
    if not items:
        raise BadInput(f"{name} is empty")
    return items


def _split(name: str, given: object) -> list[Any]:
    """A value, a list or a comma string."""
    if not isinstance(given, str):
        return _items(name, given)
    if re.search(r"\d,0\d", given) or (name == "period" and re.fullmatch(r"\s*\d+,\d+\s*", given)):
        raise BadInput(f"{name} = {given!r} could be one number or two: write 1.5 or 1024, or a list such as [1, 5]")
    return _items(name, [part.strip() for part in given.split(",") if part.strip()])


def _texts(name: str, given: object) -> list[str]:
    items = _items(name, given)
    if not all(isinstance(item, str) and item and "\0" not in item for item in items):
        raise BadInput(f"{name} takes names in quotes, not {given!r}")
    return items


def _names(table: Table, name: str) -> tuple[str, ...]:
    return tuple(_texts(name, table[name])) if table.get(name) else ()


def _file(table: Table, name: str) -> str | None:
    if name in table and len(_texts(name, table[name])) > 1:
        raise BadInput(f"{name} is one file, not a list")
    return _texts(name, table[name])[0] if name in table else None


def _values(option: Option, given: object) -> list[Value]:
    if not isinstance(option, Subset):
        return list(dict.fromkeys(map(option.read, _split(option.name, given))))
    items = _items(option.name, given if given != [] else "none")
    words = [str(item).strip().lower() for item in items]
    if len(words) > 1 and set(words) <= set(option.words):
        raise BadInput(
            f'{option.name} = {given} could be one design or {len(words)}: write "{",".join(words)}" for one,'
            f" or {[[word] for word in words]} for {len(words)}".replace("'", '"')
        )
    return list(dict.fromkeys(map(option.read, items)))


def _shells(table: Table) -> list[str]:
    return list(map(str, _values(SHELL, table.get(SHELL.name, SHELL.default))))


def _points(engine: str, shell: str, table: Table) -> Iterator[Point]:
    if shell != NPU and not options_of(engine, shell):
        shell = SHELL.default
    axes: dict[str, list[Value]] = {}
    for name, option in options_of(engine, shell).items():
        try:
            axes |= {name: _values(option, table[name])} if name in table and option != SHELL else {}
        except BadInput as error:
            others = f" (a table [{engine}] can give that engine its own {name})"
            raise BadInput(f"for {engine}, {error}{others if engine != DEFAULT_ENGINE else ''}") from error
    periods = [real_number("period", period) for period in _split("period", table["period"])]
    for period in periods:
        check_settings(period)
    plans = [None if plan.strip().lower() == EXACT else plan for plan in _texts("plan", table.get("plan", EXACT))]
    _refuse_over(math.prod(map(len, axes.values())) * len(periods) * len(plans))
    for values, period, plan in itertools.product(itertools.product(*axes.values()), periods, plans):
        options: dict[str, Any] = dict(zip(axes, values, strict=True))
        yield Point(Design(engine, shell=shell, **options), period, _file(table, "model"), plan)


def _refuse_over(count: int) -> None:
    if count > MAX_POINTS:
        raise BadInput(f"that is {count:,} points, over the limit of {MAX_POINTS:,} for one sweep")
