"""`doctor`: the tools that are here, and how to get the rest."""

from __future__ import annotations

from typing import Any

from dexgen.support.tools import cache_dir, find, nangate45, require
from dexgen.support.tools.cache import installed
from dexgen.support.tools.catalog import CATALOG
from dexgen.support.tools.kit import NANGATE45
from dexgen.support.tools.libpython import libpython


def doctor(install: bool = False) -> dict[str, Any]:
    """Each tool's version and path, or None. `ready` says that `run` has all it needs.

    Args:
        install: First fetch whatever `run` lacks.

    Raises:
        ToolError: A tool could not be fetched.
    """
    tools: dict[str, dict[str, Any]] = {}
    for name, entry in CATALOG.items():
        tool = require(name) if install and entry.essential else find(name)
        tools[name] = {
            "purpose": entry.purpose,
            "essential": entry.essential,
            "version": tool and tool.version,
            "path": tool and str(tool.path),
            "how_to_get": entry.how_to_get,
        }
    if install:
        nangate45()
        libpython()
    kit = installed(NANGATE45.name)
    tools["nangate45"] = {
        "purpose": "the FreePDK45 cell library",
        "essential": True,
        "version": kit and NANGATE45.requirement,
        "path": kit and str(kit),
        "how_to_get": f"`dexgen doctor --install` fetches {NANGATE45}",
    }
    ready = all(tool["path"] for tool in tools.values() if tool["essential"])
    return {"ready": ready, "cache": str(cache_dir()), "tools": tools}
