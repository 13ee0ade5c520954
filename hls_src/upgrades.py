"""Design folders of earlier formats, read as today's."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dexgen.design import Design
from dexgen.memories import Memory
from dexgen.provenance import DEXGEN, MadeFrom, file_entry
from dexgen.support.folder import digest, published_digest

_NETLIST = "synth/netlist.v"


def made_from_format_1(folder: Path, section: str, result: Mapping[str, Any], synth: Mapping[str, Any]) -> MadeFrom:
    """What can be told of a result that recorded little more than `rtl_digest`. `synth` is the folder's synthesis."""
    entries = [{"role": "rtl", "sha256": str(result.get("rtl_digest"))}, {"role": DEXGEN, "sha256": "unknown"}]
    netlists = dict(result.get("also_of", {}))
    if "netlist_digest" in result:
        netlists[result.get("netlist", _NETLIST)] = result["netlist_digest"]
    elif section in ("synth", "power", "pnr"):
        # These named no netlist. They are of the one that `synth` wrote, unless it has run again.
        said = [(result, "period_ns"), (result, "liberty_digest"), (result.get("before_layout", {}), "area_um2")]
        same = "made_from" not in synth and all(part[key] == synth.get(key) for part, key in said if key in part)
        netlist = folder / _NETLIST
        written = published_digest(folder, "synth", _NETLIST) or (netlist.is_file() and digest(netlist))
        netlists[_NETLIST] = written if same else "unknown"
    entries += [file_entry(folder, "netlist", folder / name, value) for name, value in netlists.items()]
    if netlists and "made_from" not in synth and isinstance(synth.get("liberty"), str):
        entries.append(file_entry(folder, "liberty", synth["liberty"], synth["liberty_digest"]))
    return entries


def memories_by_name(modules: Iterable[str]) -> dict[str, Memory]:
    """The memories of a `design.json` that lists none. The releases that wrote those put the size in the name."""
    found = (re.fullmatch(r"dexgen_memory_(1rw|1r1w)_(\d+)x(\d+)", name) for name in modules)
    return {name[0]: Memory(int(name[2]), int(name[3]), name[1]) for name in found if name}


def options_fit(folder: Path, stored: Mapping[str, Any], design: Design) -> bool:
    """Whether a `design.json` with no checksum of its options still describes the hardware that it lists."""
    written = published_digest(folder, "generate", "design.json")
    if written == digest(json.dumps(stored, indent=2) + "\n"):
        return True
    from dexgen.emit import emit

    fresh = json.loads(json.dumps(emit(design)[1]))
    # Releases differ in their modules, so those count only where the file is known to have been edited.
    has_modules = not written or fresh["modules"].keys() <= stored["modules"].keys()
    return (
        has_modules
        and fresh["ports"] == stored["ports"]
        and all(fresh["timing"].get(name, value) == value for name, value in stored["timing"].items())
    )
