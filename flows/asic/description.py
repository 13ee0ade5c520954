"""A platform's description: the TOML file that docs/platforms.md explains, read and checked.

The known platforms are such files in `constraints/`, whose paths are taken from the folder that the user names.
"""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dexgen import constraints
from dexgen.config import lower_keys, read_toml
from dexgen.errors import BadInput
from dexgen.support.values import real_number, unknown, whole_number

PLATFORM_FORMAT = 1
NANGATE45 = "nangate45"
KNOWN = {
    NANGATE45: ("NangateOpenCellLibrary*", "fakeram45_*"),
    "ihp-sg13g2": ("sg13g2_*",),
    "sky130hd": ("sky130_fd_sc_hd*",),
}
"""The names of files in `lib/` or `lef/` by which each known platform's folder is recognised."""
PIN_ROLES = ("clock", "enable", "write", "read", "address", "read_clock", "read_address", "d", "mask", "q")

Description = dict[str, Any]
"""The file's tables, with `Files` for each path, and tuples for lists."""
Reader = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Files:
    """What the paths of one key lead to: the files `found`, and the paths that lead to none."""

    found: tuple[Path, ...] = ()
    missing: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.found) and not self.missing


def _name(pattern: str = r"[\w.+-]+") -> Reader:
    """These go into the scripts of tools, so they hold nothing that Tcl, Verilog or make would act on."""

    def read(key: str, given: Any) -> str:
        if not (isinstance(given, str) and re.fullmatch(pattern, given.strip(), re.ASCII)):
            raise BadInput(f"{key} must be a plain name, not {given!r}")
        return given.strip()

    return read


def _several(each: Reader) -> Reader:
    return lambda key, given: tuple(each(key, item) for item in (given if isinstance(given, list) else [given]))


def _row(*columns: Reader) -> Reader:
    def read(key: str, given: Any) -> tuple[Any, ...]:
        if not isinstance(given, list) or len(given) != len(columns):
            raise BadInput(f"{key} must have {len(columns)} values in each [...], not {given!r}")
        return tuple(column(key, item) for column, item in zip(columns, given, strict=True))

    return read


def _whole(key: str, given: Any) -> int:
    return whole_number(key, given, 0, 1 << 30)


def _path(key: str, given: Any) -> str:
    if not isinstance(given, str) or not given.strip() or "\0" in given:
        raise BadInput(f"{key} must be a path, not {given!r}")
    return given


_NAME, _PATTERN, _FILES = _name(), _name(r"[\w.+*?-]+"), _several(_path)
_STRAPS = _several(_row(_NAME, real_number, real_number))
_ANY = "*"
_SCHEMA: Mapping[str, Any] = {
    "name": _NAME,
    "base": _path,
    "period_ns": real_number,
    "dont_use": _several(_PATTERN),
    "corners": {_ANY: _FILES},
    "memories": {
        _ANY: {
            "liberty": {_ANY: _FILES},
            **dict.fromkeys(("lef", "gds", "verilog"), _FILES),
            "defines": _several(_name(r"\w+")),
            "pins": dict.fromkeys(PIN_ROLES, _name(r"!?[\w.+-]+")),
            "tied_high": _several(_NAME),
            "words": _several(_row(_NAME, _whole)),
        }
    },
    "memory_constants": dict.fromkeys(
        ("mm2_per_mib", "read_pj_per_byte", "write_pj_per_byte", "leakage_mw_per_mib", "access_ns", "setup_ns"),
        real_number,
    ),
    "layout": {
        **dict.fromkeys(("technology_lef", "lef", "gds", "rcx_rules", "rule_deck"), _FILES),
        **dict.fromkeys(("site", "tap_cell", "antenna_cell", "signal_layers", "clock_layers"), _NAME),
        **dict.fromkeys(("signal_wire_layer", "clock_wire_layer"), _NAME),
        **dict.fromkeys(("core_margin_um", "tap_distance_um", "pin_pitch_um"), real_number),
        **dict.fromkeys(("macro_halo_um", "macro_channel_um"), real_number),
        **dict.fromkeys(("wire_ff_per_um", "setup_margin_ns", "hold_margin_ns"), real_number),
        **dict.fromkeys(("horizontal_pin_layers", "vertical_pin_layers", "macro_power_layers"), _several(_NAME)),
        **dict.fromkeys(("power_pins", "ground_pins"), _several(_name(r"[\w!]+"))),
        "clock_buffers": _several(_NAME),
        "max_fanout": _whole,
        "filler_cells": _several(_PATTERN),
        "rail": _row(_NAME, real_number),
        "straps": _STRAPS,
        "macro_straps": _STRAPS,
        "reserved_tracks": _several(_row(_NAME, real_number)),
        "gds_layers": _several(_row(_NAME, _whole, _whole)),
        "gds_outline": _row(_whole, _whole),
        "gds_pin_datatype": _whole,
        "gds_label_datatype": _whole,
    },
}


def _found(patterns: tuple[str, ...], folder: Path | None) -> Files:
    if folder is None:
        return Files(missing=patterns)
    matches = {}
    for pattern in patterns:
        path = Path(pattern.replace("\\", "/"))
        path = Path.home().joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path
        names = [path] if (folder / path).is_file() else sorted(glob.glob(str(path), root_dir=folder))  # noqa: PTH207
        matches[str(folder / path)] = [folder / name for name in names if (folder / name).is_file()]
    found = dict.fromkeys(path for paths in matches.values() for path in paths)
    return Files(tuple(found), tuple(pattern for pattern, paths in matches.items() if not paths))


def _checked(given: Any, schema: Mapping[str, Any], where: str, folder: Path | None, strict: bool) -> Description:
    if not isinstance(given, Mapping):
        raise BadInput(f"{where} must be a table, not {given!r}")
    table: Description = {}
    for key, value in lower_keys(given, where).items():
        if _ANY not in schema and key not in schema:
            raise unknown(f"key under [{where}]" if where else "key", key, schema)
        reader, label = schema.get(_ANY) or schema[key], f"{where}.{key}".lstrip(".")
        _name(r"\w+")(f"a key under [{where}]", key)
        table[key] = (
            _checked(value, reader, label, folder, strict) if isinstance(reader, Mapping) else reader(label, value)
        )
        if reader is _FILES:
            table[key] = _found(table[key], folder)
            if strict and table[key].missing:
                raise BadInput(f"{label} names {table[key].missing[0]}, which is not a file")
    return table


def _merged(base: Description, over: Description) -> Description:
    nested = {key for key in base.keys() & over.keys() if isinstance(base[key], dict)}
    return {**base, **over, **{key: _merged(base[key], over[key]) for key in nested}}


def known(name: str, folder: Path | None = None) -> Description:
    """A known platform, with such of its files as `folder` has."""
    table = read_toml(Path(constraints.__file__).with_name(f"{name}.toml"), PLATFORM_FORMAT)
    return _checked(table, _SCHEMA, "", folder, strict=False)


def recognise(folder: Path) -> tuple[str, Path]:
    """The known platform that `folder` holds, and a file two levels down that shows it. Raises `BadInput` if none."""
    for name, signs in KNOWN.items():
        for pattern in (f"{kind}/{sign}" for kind in ("lib", "lef") for sign in signs):
            if sign := min((path for path in folder.glob(pattern) if path.is_file()), default=None):
                return name, sign
    raise BadInput(
        f"{folder} is not a folder of a known platform: it has no lib/ or lef/ with the files of {', '.join(KNOWN)}."
        " Describe any other in a TOML file"
    )


def read_description(source: Path) -> Description:
    """The description of a known platform's folder, or in a TOML file. Raises `BadInput` naming what is wrong."""
    if source.is_dir():
        return known(recognise(source)[0], source)
    if not source.exists():
        raise BadInput(f"there is no platform at {source}: give a platform's folder, or a TOML file that describes one")
    table = read_toml(source, PLATFORM_FORMAT)
    try:
        own = _checked(table, _SCHEMA, "", source.parent, strict=True)
        if "base" not in own:
            return {"name": re.sub(r"[^\w.+-]", "_", source.stem, flags=re.ASCII), **own}
        folder = source.parent / own.pop("base")
        return _merged(known(recognise(folder)[0], folder), own)
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from error
