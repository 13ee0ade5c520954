"""The keys and values of a sweep's spec, as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from dexgen.config import lower_keys
from dexgen.design import all_options
from dexgen.errors import BadInput
from dexgen.flows.asic.synthesis import check_settings
from dexgen.flows.sweep.figures import FIGURES
from dexgen.options import Option, Subset, Value
from dexgen.support.values import real_number, unknown

MAX_POINTS = 4096
PER_ENGINE = ("period", "model", "plan")
PLATFORM_KEYS = ("platform", "liberty", "dont_use")
SHARED = ("engine", "inputs", "sign", "batch", "energy_samples", *PLATFORM_KEYS, "seed", "objective", "limits")
MEMORY_KEYS = ("memory_bytes_per_clock", "memory_latency")
OF_A_SEARCH = ("models", "candidates", "confirm", *MEMORY_KEYS)
_SYNONYMS = {"period_ns": "period", "input": "inputs", "plans": "plan", "engines": "engine"}
_DECIMALS = ("period", "memory_bytes_per_clock")
_LIMITS = {name: (f, size) for f in FIGURES.values() for name, size in {f.column: 1.0, **f.aliases}.items()}

Table = Mapping[str, Any]


def known_keys(table: Table, names: Iterable[str], what: str) -> dict[str, Any]:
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


def inner_table(table: Table, name: str) -> Table:
    if not isinstance(inner := table.get(name, {}), Mapping):
        raise BadInput(f"{name} must be a table, under the heading [{name}]")
    return lower_keys(inner, f"[{name}]")


def _units(limit: str) -> str:
    return " or ".join(name for name, (figure, _) in _LIMITS.items() if limit in (name, figure.name))


def read_limits(table: Table) -> dict[str, float]:
    limits: dict[str, float] = {}
    for name, given in table.items():
        if name in FIGURES and name not in _LIMITS:
            raise BadInput(f"the limit {name} needs its unit: {_units(name)}")
        if name in (*all_options(), *PER_ENGINE, *SHARED, *OF_A_SEARCH):
            raise BadInput(f"{name} is not a limit: move it above the heading [limits]")
        if name not in _LIMITS:
            raise unknown("limit", name, _LIMITS)
        figure, size = _LIMITS[name]
        if figure.name in limits:
            raise BadInput(f"{figure.name} is limited twice")
        limits[figure.name] = float(Decimal(str(real_number(name, given))) * Decimal(str(size)))
    return limits


def items_of(name: str, given: object) -> list[Any]:
    if isinstance(given, range):
        refuse_over(len(given))
    items = list(given) if isinstance(given, list | tuple | range) else [given]
    if not items:
        raise BadInput(f"{name} is empty")
    return items


def listed(name: str, given: object) -> list[Any]:
    """A value, a list or a comma string."""
    if not isinstance(given, str):
        return items_of(name, given)
    if re.search(r"\d,0\d", given) or (name in _DECIMALS and re.fullmatch(r"\s*\d+,\d+\s*", given)):
        raise BadInput(f"{name} = {given!r} could be one number or two: write 1.5 or 1024, or a list such as [1, 5]")
    return items_of(name, [part.strip() for part in given.split(",") if part.strip()])


def texts(name: str, given: object) -> list[str]:
    items = items_of(name, given)
    if not all(isinstance(item, str) and item and "\0" not in item for item in items):
        raise BadInput(f"{name} takes names in quotes, not {given!r}")
    return items


def names_in(table: Table, name: str) -> tuple[str, ...]:
    return tuple(texts(name, table[name])) if table.get(name) else ()


def file_in(table: Table, name: str) -> str | None:
    if name in table and len(texts(name, table[name])) > 1:
        raise BadInput(f"{name} is one file, not a list")
    return texts(name, table[name])[0] if name in table else None


def option_values(option: Option, given: object) -> list[Value]:
    if not isinstance(option, Subset):
        return list(dict.fromkeys(map(option.read, listed(option.name, given))))
    items = items_of(option.name, given if given != [] else "none")
    words = [str(item).strip().lower() for item in items]
    if len(words) > 1 and set(words) <= set(option.words):
        raise BadInput(
            f'{option.name} = {given} could be one design or {len(words)}: write "{",".join(words)}" for one,'
            f" or {[[word] for word in words]} for {len(words)}".replace("'", '"')
        )
    return list(dict.fromkeys(map(option.read, items)))


def read_periods(given: object) -> list[float]:
    return [check_settings(real_number("period", period)) for period in listed("period", given)]


def refuse_over(count: int) -> None:
    if count > MAX_POINTS:
        raise BadInput(f"that is {count:,} points, over the limit of {MAX_POINTS:,} for one sweep")
