"""A folder that `generate` wrote, as the other commands see it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.includes import portable, read_sources
from dexgen.memories import Memory
from dexgen.ports import Port
from dexgen.provenance import DEXGEN, MadeFrom, changes, identity, locate, source_digest
from dexgen.support.files import StrPath, json_text, read_json
from dexgen.support.folder import Content, check_section, digest, own_files, publish, withdraw_sealed
from dexgen.support.outputs import protect
from dexgen.upgrades import made_from_format_1, memories_by_name, options_fit

DESIGN_FILE = "design.json"
DESIGN_FORMAT = 1
PAGE, PAGE_KIND = "report.html", "report"
RESULT_FILE = "result.json"
RESULT_FORMAT = 2
SYNTH = "synth"
MAX_FLAT_LINES = 10_000_000
"""Of Verilog, once a tool has expanded every instance. A line makes from half a cell to one."""


def count_instances(modules: Mapping[str, Mapping[str, int]], top: str) -> Counter[str]:
    """How often each of `modules` occurs in `top`, itself included. `modules` counts what each holds directly."""
    total = Counter([top])
    for child, copies in modules.get(top, {}).items():
        if child in modules:
            total.update({name: copies * count for name, count in count_instances(modules, child).items()})
    return total


@dataclass(frozen=True)
class Generated:
    """A design and its Verilog as it was on disk when the folder was opened, edits included."""

    folder: Path
    design: Design
    top: str
    ports: tuple[Port, ...]
    modules: Mapping[str, Mapping[str, int]]
    flatten: frozenset[str]
    sources: Mapping[str, str]  # By file name, without the folder, and with their includes in place.
    description_digest: str
    memories: Mapping[str, Memory] = field(default_factory=dict)  # By module.

    @property
    def rtl_digest(self) -> str:
        return digest(json.dumps([self.design.as_dict(), self._portable_sources()], sort_keys=True))

    @property
    def made_from(self) -> MadeFrom:
        """What every result of this folder depends on."""
        verilog = digest(json.dumps(self._portable_sources()))
        hashes = {"design": self.description_digest, "verilog": verilog, DEXGEN: source_digest()}
        return [{"role": role, "sha256": value} for role, value in hashes.items()]

    def _portable_sources(self) -> dict[str, str]:
        return {name: portable(text) for name, text in self.sources.items()}

    def instance_counts(self) -> Counter[str]:
        """How often each module occurs in the whole design."""
        return count_instances(self.modules, self.top)

    def check_size(self) -> None:
        """Refuse a design that would exhaust the memory of any tool."""
        counts = self.instance_counts().items()
        lines = sum(copies * self.sources.get(f"{name}.v", "").count("\n") for name, copies in counts)
        if lines > MAX_FLAT_LINES:
            raise BadInput(
                f"{self.design} has {lines:,} lines of Verilog with every instance expanded,"
                f" over the limit of {MAX_FLAT_LINES:,} for simulation and synthesis"
            )

    def check_section(self, section: str, names: Iterable[str] = ()) -> None:
        """Raise `BadInput` now, before long work, if `save_result` could not write a result with these files."""
        check_section(self.folder, section, [f"{section}/{name}" for name in (*names, RESULT_FILE)])

    def save_result(
        self, section: str, result: Mapping[str, Any], files: Mapping[str, Content], inputs: MadeFrom | None = None
    ) -> None:
        """Write `files` and then `result.json` into the subfolder `section`.

        `inputs`, from `dexgen.provenance.record`, are all that the result depends on beside `made_from`.
        """
        stored = json_text({**result, "made_from": [*self.made_from, *(inputs or ())]}, RESULT_FORMAT)
        everything = {**files, RESULT_FILE: stored}
        again = (self.folder / section / RESULT_FILE).exists()
        named = {f"{section}/{name}": content for name, content in everything.items()}
        if publish(self.folder, section, named) and again and section == SYNTH:
            withdraw_sealed(self.folder, PAGE, PAGE_KIND)

    def result(self, section: str, stale: bool = False) -> dict[str, Any] | None:
        """What `save_result` stored, if it is current or `stale` is set."""
        stored = self._stored(section)
        return stored if stored and (stale or set(self.changes(section)) <= {DEXGEN}) else None

    def changes(self, section: str) -> list[str]:
        """The roles of what has changed since the result in `section` was made."""
        made_from = self._stored(section).get("made_from", [])
        now = {entry["role"]: entry["sha256"] for entry in self.made_from} | {"rtl": self.rtl_digest}
        if any(entry["role"] == "synthesis" for entry in made_from):
            now["synthesis"] = self.synthesis_digest()
        return changes(made_from, self.folder, now)

    def input_files(self, section: str, role: str) -> list[Path]:
        """Where the files are that the result in `section` had in this role."""
        entries = self._stored(section).get("made_from", [])
        return [locate(entry, self.folder) for entry in entries if entry["role"] == role and "path" in entry]

    def synthesis_digest(self) -> str:
        """Identifies the folder's last run of `synth`, for the results that build on it."""
        return identity(self._stored(SYNTH).get("made_from", []))

    def _stored(self, section: str) -> dict[str, Any]:
        """A result in today's format, or nothing."""
        path, synth = (self.folder / name / RESULT_FILE for name in (section, SYNTH))
        if not path.exists():
            return {}
        stored = read_json(path, RESULT_FORMAT)
        try:
            if "made_from" not in stored:
                synthesis = read_json(synth, RESULT_FORMAT) if synth.exists() else {}
                stored["made_from"] = made_from_format_1(self.folder, section, stored, synthesis)
            stored["made_from"] = [{key: str(value) for key, value in entry.items()} for entry in stored["made_from"]]
            identity(stored["made_from"])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise BadInput(f"{path} is damaged ({error!r}): run its command again") from error
        return stored


def options_digest(options: Mapping[str, Any]) -> str:
    """The checksum by which `design.json` shows that its options are those that the Verilog was generated with."""
    return digest(json.dumps(options, sort_keys=True))


def open_generated(folder: StrPath, any_size: bool = False) -> Generated:
    """The design in `folder`. `any_size` is for work that gives it to no tool.

    Raises `BadInput` if a file is missing, or if `design.json` is damaged or no longer describes the Verilog.
    """
    root = Path(folder)
    path = root / DESIGN_FILE
    if not path.is_file():
        raise BadInput(f"{root} holds no {DESIGN_FILE}: make it with `dexgen generate -o FOLDER`")
    stored = read_json(path, DESIGN_FORMAT)
    try:
        ports = tuple(Port(p["name"], int(p["width"]), p["direction"] == "output") for p in stored["ports"])
        files = [Path(name) for name in stored["files"]]
        # These names go into tool scripts.
        names = [stored["top"], *stored["flatten"], *(port.name for port in ports), *(f.stem for f in files)]
        names += [name for parent, children in stored["modules"].items() for name in (parent, *children)]
        if strays := [name for name in names if not (name.isascii() and name.isidentifier())]:
            raise BadInput(f"{path} is damaged: {strays[0]!r} is not a Verilog name")
        protect([path, *root.glob("*/result.json"), *own_files(root)], in_folder=True)
        sources = read_sources(root, files)
        design, flatten = Design(**stored["design"]), frozenset(stored["flatten"])
        checksum = stored.get("design_sha256")
        if not (checksum == options_digest(stored["design"]) if checksum else options_fit(root, stored, design)):
            raise BadInput(
                f"the options in {path} have been changed, so it no longer describes the Verilog:"
                f" undo that, or run `dexgen generate` with the new ones"
            )
        described = digest(json.dumps([stored[key] for key in ("design", "top", "ports", "modules", "flatten")]))
        listed = stored.get("memories", {})
        memories = {name: Memory(**listed[name]) for name in stored["modules"] if name in listed}
        memories = memories if "memories" in stored else memories_by_name(stored["modules"])
        generated = Generated(
            root, design, stored["top"], ports, stored["modules"], flatten, sources, described, memories
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"{path} is damaged ({error!r}): generate the design again") from error
    if not any_size:
        generated.check_size()
    return generated
