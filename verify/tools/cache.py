"""The folder for installed tools and finished steps. Deleting it loses nothing but time."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from shutil import rmtree

from filelock import FileLock

from dexgen.errors import BadInput


def cache_dir() -> Path:
    """`$DEXGEN_CACHE`, or `dexgen` in the user's cache folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("DEXGEN_CACHE") or home / "dexgen").absolute()


def cache_area(name: str) -> Path:
    """A folder of the cache, made if need be. Its name is ours alone, so a shared cache folder is safe."""
    area = cache_dir() / f"dexgen-{name}"
    try:
        area.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot use {cache_dir()} as the cache ({error.strerror}): set DEXGEN_CACHE") from error
    return area


def installed(name: str) -> Path | None:
    """The folder of the package `name`, if its installation finished."""
    folder = cache_dir() / "dexgen-tools" / name
    return folder if (folder / ".complete").exists() else None


def install_once(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder of the package `name`, which one process fills in place while any others wait."""
    folder = cache_area("tools") / name
    with FileLock(f"{folder}.lock"):
        if not installed(name):
            rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / ".complete").touch()
    return folder
