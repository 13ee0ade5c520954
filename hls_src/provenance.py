"""What a result was made from, and the one test of whether that still holds.

A result's `made_from` is a list of entries. Each has a `role`, such as "verilog" or "model", and a `sha256`. One for a
file also has its `path` from the result's folder and, if it lies outside, its `absolute` path.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dexgen.support.files import StrPath
from dexgen.support.folder import digest
from dexgen.support.outputs import real_path

MadeFrom = list[dict[str, str]]
DEXGEN = "dexgen"
"""The role of the program itself. Another one's result is still true of the files that it names."""


@functools.cache
def source_digest() -> str:
    """Identifies this copy of dexgen: an upgrade or an edit to any of its files changes it."""
    hashes: dict[str, str] = {}
    for part in ("", "support", "compiler", "runtime", "verify", "flows", "constraints"):
        root = Path(importlib.import_module(f"dexgen.{part}".rstrip(".")).__path__[0])
        found = (path for path in root.rglob("[!.]*") if path.is_file() and path.parent.name != "__pycache__")
        hashes |= {str(part / path.relative_to(root)): digest(path) for path in found}
    return digest(json.dumps(hashes, sort_keys=True))


def record(folder: Path, **inputs: object) -> MadeFrom:
    """Entries for `inputs`, by role: each a path, a list of paths, a value in memory, or None. A file counts once."""
    entries: dict[object, dict[str, str]] = {}
    for role, given in inputs.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, str | os.PathLike):
                if real_path(value) not in entries:
                    entries[real_path(value)] = file_entry(folder, role, value, digest(Path(value)))
            elif value is not None:
                entries[role] = {"role": role, "sha256": _fingerprint(value)}
    return list(entries.values())


def file_entry(folder: Path, role: str, path: StrPath, sha256: str) -> dict[str, str]:
    """The entry of a file whose hash is known. A link stays a link, since it may come to lead elsewhere."""
    absolute = real_path(Path(path).parent) / Path(path).name
    entry = {"role": role, "sha256": sha256, "path": os.path.relpath(absolute, real_path(folder))}
    return entry if absolute.is_relative_to(real_path(folder)) else {**entry, "absolute": str(absolute)}


def locate(entry: Mapping[str, str], folder: Path) -> Path:
    """Where an entry's file is now: where it lay from the folder, if the two were moved together, or where it was."""
    beside = Path(os.path.normpath(real_path(folder) / entry["path"]))
    return beside if beside.is_file() else Path(entry.get("absolute", beside))


def changes(made_from: Iterable[Mapping[str, str]], folder: Path, now: Mapping[str, str]) -> list[str]:
    """The roles whose input is no longer what it was. A result is current if there are none but `DEXGEN`.

    `now` has today's hashes of inputs that are not files, and those that it lacks cannot change. A file outside the
    folder that has gone has not changed either, so a folder can be sent to someone else.
    """
    hashes, changed = {DEXGEN: source_digest(), **now}, []
    for entry in made_from:
        if "path" in entry:
            path = locate(entry, folder)
            same = digest(path) == entry["sha256"] if path.is_file() else "absolute" in entry
        else:
            same = hashes.get(entry["role"], entry["sha256"]) == entry["sha256"]
        changed += [] if same else [entry["role"]]
    return list(dict.fromkeys(changed))


def identity(made_from: Iterable[Mapping[str, str]]) -> str:
    """One hash of all the entries, wherever their files lie."""
    return digest(json.dumps([(entry["role"], entry["sha256"]) for entry in made_from]))


def _fingerprint(value: Any) -> str:
    """Of an array, a mapping of arrays, a model, or anything with a full `repr`."""
    if isinstance(value, Mapping):
        return digest(json.dumps({str(name): _fingerprint(item) for name, item in value.items()}, sort_keys=True))
    if hasattr(value, "tobytes"):
        return digest(f"{value.dtype} {value.shape} {digest(value.tobytes())}")
    return getattr(value, "sha256", None) or digest(repr(value))
