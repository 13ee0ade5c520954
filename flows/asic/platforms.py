"""The technology that a design is built in: its cells by corner, its SRAM macros, and what layout needs."""

from __future__ import annotations

import io
import json
import os
import tomllib
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from dexgen.errors import BadInput
from dexgen.flows.asic.description import KNOWN, NANGATE45, Description, Files, known, read_description, recognise
from dexgen.flows.asic.liberty import Cell, Library, read_liberty
from dexgen.flows.asic.liberty_writing import check_parts, joined
from dexgen.flows.asic.macros import Macro, read_macros
from dexgen.support.files import StrPath
from dexgen.support.folder import digest
from dexgen.support.tools import nangate45, run_step

Liberty = StrPath | Iterable[StrPath] | None
"""A library as users name it: one Liberty file, several, or None for Nangate45."""

DEFAULT_DONT_USE = (
    "sky130_fd_sc_*__lpflow_*",
    "sky130_fd_sc_*__probe*",
    "gf180mcu_fd_sc_*_1",
    "*x1p*_ASAP7*",
    "*xp*_ASAP7*",
    "SDF*_ASAP7*",
    "sg13g2_sighold",
    "sg13g2_dfrbp_2",
)
"""What OpenROAD-flow-scripts excludes on these platforms, but for ASAP7's and IHP's clock gates, which designs need."""

_POWER_GROUPS = ("internal_power", "leakage_power")
_TYPICAL = "typical"
_SYSTEM_CONSTANTS = Path(__file__).parents[1] / "system" / "constants.toml"
_MEMORY_TIMING = {"access_ns": 0.3, "setup_ns": 0.05}  # As CACTI has them for 4 KiB at 45 nm.
_PACKED = "platform.toml"


@dataclass(frozen=True)
class Platform:
    """What the user named: a platform's folder or TOML file (`source`), Liberty files alone (`given`), or neither for
    Nangate45. `dont_use` is the user's patterns of cell names.

    Files are read on first use, and one that is unusable or missing then raises `BadInput`.
    """

    given: tuple[Path, ...] = ()
    dont_use: tuple[str, ...] = ()
    source: Path | None = None

    @classmethod
    def of(cls, liberty: Liberty = None, dont_use: str | Iterable[str] = (), source: StrPath | None = None) -> Platform:
        """From the arguments of `synth`. A string in `dont_use` may hold several patterns, between commas or spaces."""
        files = [liberty] if isinstance(liberty, str | os.PathLike) else list(liberty or ())
        patterns = (dont_use if isinstance(dont_use, str) else " ".join(dont_use)).replace(",", " ").split()
        if files and source is not None:
            raise BadInput("give a platform or Liberty files, not both: a platform names its own libraries")
        if source is not None and str(source) in KNOWN and not Path(source).exists():
            if str(source) != NANGATE45:
                raise BadInput(f"dexgen has no copy of {source}: give the path of that platform's folder")
            source = None
        given = tuple(dict.fromkeys(Path(file).absolute() for file in files))
        return cls(given, tuple(dict.fromkeys(patterns)), None if source is None else Path(os.path.abspath(source)))  # noqa: PTH100

    @classmethod
    def from_dict(cls, report: Mapping[str, Any]) -> Platform:
        """The platform that a report names."""
        return cls.of(report.get("liberty"), report.get("dont_use", ()), report.get("platform"))

    def as_dict(self) -> dict[str, Any]:
        """The keys of a report. `liberty` is None, a path, or a list of several; `platform` is None or a path."""
        paths = list(map(str, self.given))
        liberty = paths if len(paths) > 1 else next(iter(paths), None)
        return {"liberty": liberty, "dont_use": list(self.dont_use), "platform": self.source and str(self.source)}

    @cached_property
    def description(self) -> Description:
        if self.given:
            return {"name": self.given[0].name, "corners": {_TYPICAL: Files(self.given)}}
        described = read_description(self.source) if self.source else known(NANGATE45)
        corners = described.get("corners", {})
        if described["name"] == NANGATE45 and _TYPICAL in corners and not corners[_TYPICAL]:
            kit = nangate45()
            corners[_TYPICAL] = Files((kit.liberty,))
            described.get("layout", {}).update(_kit_layout())
        first = next(iter(corners.values()), Files(missing=("a table [corners]",)))
        if not first:
            raise BadInput(f"the platform {described['name']} lacks its cells' Liberty: {', '.join(first.missing)}")
        return {**described, "corners": {corner: files for corner, files in corners.items() if files}}

    @property
    def name(self) -> str:
        return str(self.description["name"])

    @property
    def corners(self) -> list[str]:
        """The first is the one that synthesis maps for and that power is taken at."""
        return list(self.description["corners"])

    @property
    def anchor(self) -> Path | None:
        """A file by which `source` is found again after a move: itself, or one that is two levels below it."""
        return self.source and (recognise(self.source)[1] if self.source.is_dir() else self.source)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every Liberty file, of cells and of macros."""
        tables = [self.description["corners"], *(family.get("liberty", {}) for family in self.families.values())]
        return tuple(path for table in tables for files in table.values() for path in files.found)

    @property
    def families(self) -> dict[str, Description]:
        """The tables that describe its macros."""
        return dict(self.description.get("memories", {}))

    @cached_property
    def macros(self) -> dict[str, Macro]:
        found = (read_macros(family, table, self.corners) for family, table in self.families.items())
        return {macro.name: macro for macros in found for macro in macros}

    @property
    def memory_constants(self) -> dict[str, float]:
        """The figures of a memory that has no macro. By default area and energy are the DEX paper's, for 45 nm."""
        system = tomllib.loads(_SYSTEM_CONSTANTS.read_text())
        paper = {key.removeprefix("sram_"): value for key, value in system.items() if key.startswith("sram_")}
        return {**paper, **_MEMORY_TIMING, **self.description.get("memory_constants", {})}

    @cached_property
    def layout(self) -> Description:
        """The table `layout`. Liberty files alone have none, unless they are a copy of Nangate45."""
        if self.given and digest(self.liberty) == digest(nangate45().liberty):
            return {**known(NANGATE45)["layout"], **_kit_layout()}
        return dict(self.description.get("layout", {}))

    def need(self, key: str) -> Any:
        """The value of a key of `layout`, or the paths of its files. Raises `BadInput` if the platform lacks it."""
        value = self.layout.get(key)
        if isinstance(value, Files) and value.missing:
            raise BadInput(f"the platform {self.name} lacks its {key}: there is no {value.missing[0]}")
        if value is None or value == () or value == Files():
            advice = ": Liberty alone cannot be laid out, so give --platform" * bool(self.given)
            raise BadInput(f"the platform {self.name} lacks layout.{key}{advice}")
        return value.found if isinstance(value, Files) else value

    @cached_property
    def liberty(self) -> Path:
        """The cells at the first corner as one plain file, which says what the cells of any netlist do and cost."""
        return self.liberty_at(self.corners[0])

    def liberty_at(self, corner: str) -> Path:
        (first, library), *others = (parts := self._parts(corner)).items()
        return kept_for_tools(joined(list(parts.values()))) if others or library.compressed else first

    @cached_property
    def usable(self) -> Path:
        """The file that synthesis reads: without the excluded cells, or the power tables, which are bulky."""
        return self.usable_at(self.corners[0])

    def usable_at(self, corner: str) -> Path:
        if not self.given and self.name == NANGATE45 and not self.excluded:
            return self.liberty_at(corner)
        return kept_for_tools(joined(list(self._parts(corner).values()), self.excluded, _POWER_GROUPS))

    @cached_property
    def excluded(self) -> frozenset[str]:
        """The names of the cells that no netlist may have."""
        parts = list(self._parts(self.corners[0]).values())
        cells = [cell for part in parts for cell in part.cells.values()]
        patterns = (*self.dont_use, *self.description.get("dont_use", ()))
        for pattern in patterns:
            if not any(fnmatchcase(cell.name, pattern) for cell in cells):
                raise BadInput(f"dont-use {pattern} matches no cell of the library {parts[0].name}")

        def excludes(cell: Cell) -> bool:
            return cell.special or any(fnmatchcase(cell.name, name) for name in (*DEFAULT_DONT_USE, *patterns))

        return frozenset(cell.name for cell in cells if excludes(cell))

    def _parts(self, corner: str) -> dict[Path, Library]:
        parts = {path: read_liberty(path) for path in self.description["corners"][corner].found}
        check_parts(parts)
        return parts

    def packed(self) -> bytes:
        """All that synthesis reads, as one archive for `unpack`. The same platform always gives the same bytes."""
        names = {path: f"{number}.lib" for number, path in enumerate(dict.fromkeys(self.files))}

        def toml(value: Any) -> str:
            if isinstance(value, dict):
                kept = {k: v for k, v in value.items() if k not in ("layout", "lef", "gds", "verilog")}
                return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in kept.items()) + "}"
            return json.dumps([names[path] for path in value.found] if isinstance(value, Files) else value)

        lines = [f"{key} = {toml(value)}\n" for key, value in self.description.items() if key != "layout"]
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr(zipfile.ZipInfo(_PACKED), "".join(lines))
            for path, name in names.items():
                files.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED, 1)
        return archive.getvalue()


def unpack(archive: Path, folder: Path) -> Path:
    """Write out in `folder` what `Platform.packed` made, and return the path to give as the platform."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    return folder / _PACKED


def _kit_layout() -> Description:
    kit = nangate45()
    files = {"technology_lef": kit.technology_lef, "lef": kit.cell_lef, "gds": kit.gds}
    return {"tap_cell": "WELLTAP_X1", **{key: Files((path,)) for key, path in files.items()}}


def kept_for_tools(text: str) -> Path:
    """A file in the cache that holds this Liberty text."""
    return run_step("liberty", [], {"cells.lib": text}, ["cells.lib"]) / "cells.lib"
