"""What OpenROAD's steps take from a platform: its files, and its settings as Tcl."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dexgen.errors import BadInput
from dexgen.flows.asic.description import Files
from dexgen.flows.asic.liberty import read_liberty
from dexgen.flows.asic.macros import CONSTANTS, Macro
from dexgen.flows.asic.platforms import Platform
from dexgen.support.folder import Content

_NEEDED = (
    *("site", "core_margin_um", "filler_cells", "clock_buffers"),
    *("horizontal_pin_layers", "vertical_pin_layers", "pin_pitch_um", "signal_layers", "clock_layers"),
    *("wire_ff_per_um", "signal_wire_layer", "clock_wire_layer", "setup_margin_ns", "hold_margin_ns"),
)
_GRID = ("power_pins", "ground_pins", "rail", "straps")
_OPTIONAL = ("tap_cell", "tap_distance_um", "antenna_cell", "reserved_tracks", "macro_halo_um", "macro_channel_um")
_MACRO_GRID = ("macro_straps", "macro_power_layers")
_FOR_MACROS = ("macro_halo_um", "macro_channel_um", "macro_power_layers")
_FOR_DIE = ("core_margin_um", "pin_pitch_um", "macro_halo_um", "macro_channel_um", "straps")
_FOR_GDS = ("gds", "gds_layers", "gds_outline", "gds_pin_datatype", "gds_label_datatype")


def tcl(values: Mapping[str, Any]) -> str:
    """A `set` for each value: a number, a name that has been checked, or lists of those."""

    def word(value: Any) -> str:
        return "{" + " ".join(map(word, value)) + "}" if isinstance(value, tuple | list) else str(value)

    return "".join(f"set {name} {word(value)}\n" for name, value in values.items())


def _chosen(platform: Platform, needed: Iterable[str], optional: Iterable[str]) -> dict[str, Any]:
    return {key: platform.need(key) for key in needed} | {key: platform.layout.get(key, ()) for key in optional}


def layout_settings(platform: Platform) -> dict[str, Any]:
    chosen = _chosen(platform, (*_NEEDED, "straps"), _OPTIONAL)
    return chosen | {"corners": platform.corners, "dont_use": sorted(platform.excluded)}


def cells_at(platform: Platform, corner: str) -> Content:
    """The cells' Liberty, with the platform's `max_fanout`, if it has one, in place of the library's default."""
    liberty = platform.liberty_at(corner)
    if "max_fanout" not in platform.layout:
        return liberty
    return re.sub(r"(?<=default_max_fanout)\s*:[^;]*", f" : {platform.need('max_fanout')}", read_liberty(liberty).text)


def power_grid_script(platform: Platform) -> str:
    """Tcl that defines the power grid, for `pdngen` to build."""
    return tcl(_chosen(platform, _GRID, _MACRO_GRID)) + Path(__file__).with_name("grid.tcl").read_text()


def floorplan_script(platform: Platform) -> str:
    """Tcl that gives another flow the procedures for the die and the macros. The design must be loaded."""
    settings = tcl(_chosen(platform, _FOR_DIE, ("reserved_tracks",)))
    procedures = (Path(__file__).with_name(name).read_text() for name in ("macros.tcl", "die.tcl"))
    return "\n".join([f"{settings}set block [ord::get_db_block]\n", *procedures])


def macro_files(platform: Platform, macros: Iterable[Macro], kind: str, needed: bool = True) -> list[Path]:
    """The files of `kind`, "lef" or "gds", that define `macros`. If `needed`, raises `BadInput` for one that has none.

    A family that names no GDS at all has only abstracts, and is not refused for that.
    """
    chosen: dict[Path, None] = {}
    for macro in macros:
        family = platform.families[macro.family]
        if kind == "gds" and kind not in family:
            continue
        name = re.escape(macro.name.encode())
        # A GDS structure's name follows the two bytes of the record STRNAME.
        sign = re.compile(rb"MACRO\s+%b\s" % name if kind == "lef" else rb"\x06\x06%b\x00" % name)
        likely_first = sorted(family.get(kind, Files()).found, key=lambda path: path.stem != macro.name)
        if path := next((path for path in likely_first if sign.search(path.read_bytes())), None):
            chosen[path] = None
        elif needed:
            raise BadInput(f"the platform {platform.name} lacks the {kind.upper()} of the macro {macro.name}")
    return list(chosen)


def check_platform(platform: Platform, macros: Iterable[Macro] = (), routed: bool = True) -> None:
    """Raise `BadInput` naming the first thing that layout needs and `platform` lacks. A `routed` one gets a GDS."""
    macros = list(macros)
    if boxes := [macro for macro in macros if macro.source == CONSTANTS]:
        raise BadInput(
            f"the platform {platform.name} has no SRAM macro for {boxes[0].name}"
            f" ({boxes[0].words} words of {boxes[0].width} bits, ports {boxes[0].ports}): give a --platform that has"
        )
    keys = ["technology_lef", "lef", *_NEEDED, *_GRID, *_FOR_MACROS * bool(macros), *_FOR_GDS * routed]
    for key in keys + ["tap_distance_um"] * ("tap_cell" in platform.layout):
        platform.need(key)
    for kind in ("lef", "gds") if routed else ("lef",):
        macro_files(platform, macros, kind)
