"""A design compiled by Verilator, once, for any main program: the player's, cocotb's, or a user's.

The compiler is run directly, since Verilator's makefiles fail when any folder has a space in its path.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import call
from pathlib import Path

from dexgen.ports import Port
from dexgen.support.folder import Content
from dexgen.support.tools import Command, Tool, cores, once, parallel_map, require, run_step
from dexgen.support.tools.step import blame_verilog

log = logging.getLogger(__name__)

_MODEL = Path(__file__).with_name("model.h")
_RUN_SECONDS = 24 * 3600  # A design that hangs is caught by its patience.
_RUNTIME = ("verilated", "verilated_threads", "verilated_vpi", "verilated_dpi")
_PART_BYTES = 400_000  # Less C++ than this is not worth a second pass over Verilator's headers.


@functools.cache
def _include_folder(verilator: Path) -> Path:
    with once("verilator-root", [[require("verilator"), "--getenv", "VERILATOR_ROOT"]], {}) as step:
        return Path(step.log.strip(), "include")


def compiler(optimise: str = "-O1") -> list[Tool | str]:
    """The C++ compiler with the options that Verilated code needs."""
    verilator = require("verilator")
    include = _include_folder(verilator.path)
    folders = [f"-I{include}", f"-I{include / 'vltstd'}", "-I."]
    return [
        require("cxx"),
        "-std=gnu++17",
        "-w",
        optimise,
        *folders,
        f'-DDEXGEN_VERILATOR="{verilator.version}"',
    ]


def compile_object(name: str, files: Mapping[str, Content], units: Sequence[str], optimise: str = "-O1") -> Path:
    """One object file from the C++ `units`, which are among `files` or in Verilator's runtime."""
    unity = "".join(f'#include "{unit}"\n' for unit in units)
    command = [*compiler(optimise), "-c", "unity.cpp", "-o", "unity.o"]
    return run_step(name, [command], {**files, "unity.cpp": unity}, ["unity.o"]) / "unity.o"


def compile_runtime() -> Path:
    return compile_object("verilator-runtime", {}, [f"{unit}.cpp" for unit in _RUNTIME])


@dataclass(frozen=True)
class Verilated:
    """The class `Vtop` as object files, with its headers."""

    objects: tuple[Path, ...]
    headers: Mapping[str, Path]

    def link(self, name: str, files: Mapping[str, Content], units: Sequence[str], *options: str) -> Path:
        """An executable of the model and the C++ `units` among `files`, which include `model.h` or `Vtop.h`."""
        main = compile_object(f"{name}-main", {**self.headers, "model.h": _MODEL, **files}, units)
        objects = {f"part{i}.o": path for i, path in enumerate([main, *self.objects])}
        command: Command = [require("cxx"), *objects, "-o", name, "-pthread", "-ldl", "-static-libstdc++", *options]
        return run_step(f"{name}-link", [command], objects, [name]) / name


def verilate(sources: Mapping[str, Content], top: str, ports: Sequence[Port], wide: bool = False) -> Verilated:
    """Compile Verilog `sources`. Only the top's ports are visible through VPI, which keeps the model fast.

    In a `wide` design most words have hundreds of bits. They are left as loops, which the compiler makes vectors of.
    """
    control = ["`verilator_config", *(f'public_flat_rw -module "{top}" -var "{port.name}"' for port in ports)]

    options = ["--cc", "--vpi", "--prefix", "Vtop", "--top-module", top, "-Mdir", "cpp", "-O3"]
    options += [
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
        "--no-timing",
        "--x-assign",
        "fast",
        "--x-initial",
        "unique",
    ]
    options += ["--expand-limit", "8"] * wide
    command: Command = [require("verilator"), *options, "ports.vlt", *sources]
    with blame_verilog(r"^%Error[\w-]*: (\w+\.v:\d+.*)"):
        translated = run_step("verilate", [command], {**sources, "ports.vlt": "\n".join(control)}, ["cpp/Vtop.h"])
    if not translated.cached:
        log.info("Compiling %s with Verilator", top)
    headers = {path.name: path for path in sorted((translated / "cpp").glob("*.h"))}
    units = sorted((translated / "cpp").glob("*.cpp"), key=lambda path: (-path.stat().st_size, path.name))
    slow = [unit for unit in units if unit.stem.endswith("__Slow")]
    fast = [unit for unit in units if unit not in slow]
    count = min(cores(), 1 + sum(unit.stat().st_size for unit in fast) // _PART_BYTES)
    parts = [(fast[i::count], "-O2" if wide else "-O1") for i in range(count)] + [(slow, "-O0")]
    tasks = [
        functools.partial(
            compile_object, "model", headers | {u.name: u for u in part}, [u.name for u in part], optimise
        )
        for part, optimise in parts
    ]
    builds: list[Callable[[], Path]] = [compile_runtime, *tasks]
    return Verilated(tuple(parallel_map(call, builds)), headers)


def run_model(
    executable: Path, inputs: Mapping[str, Content], outputs: Sequence[str], *arguments: str
) -> tuple[dict[str, bytes], str]:
    """Run what `link` made, among the files `inputs`. Returns the files `outputs` by name, and what it printed."""
    with once(executable.name, [[str(executable), *arguments]], inputs, outputs, seconds=_RUN_SECONDS) as step:
        return {name: (step / name).read_bytes() for name in outputs}, step.log
