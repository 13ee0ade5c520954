"""Each memory's wrapper and macros against the Verilog that it replaces, under Icarus."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dexgen.constraints import render
from dexgen.flows.asic.description import Files
from dexgen.flows.asic.macros import LIBERTY
from dexgen.flows.asic.memories import Implementation, implementations, macros_of
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.tiling import wrapper
from dexgen.generated import Generated
from dexgen.memories import SINGLE_PORT
from dexgen.support.folder import Content
from dexgen.support.tools import Command, parallel_map, require, run_step

log = logging.getLogger(__name__)

OWN, ASSUMED = "the platform's own", "from the description of the pins"
_RANDOM_CLOCKS = 2000


def _models(name: str, built: Implementation, platform: Platform) -> tuple[dict[str, Content], list[str], str]:
    """The macros' simulation models by file name, the names to define for them, and where they come from."""
    macros = macros_of({name: built})
    families = [platform.families[family] for family in dict.fromkeys(macro.family for macro in macros.values())]
    paths = dict.fromkeys(path for family in families for path in family.get("verilog", Files()).found)
    texts = {path: re.sub(r"//.*|/\*(?s:.*?)\*/", "", path.read_text(errors="replace")) for path in paths}
    homes = {module: path for path, text in texts.items() for module in re.findall(r"\bmodule\s+(\w+)", text)}
    # OpenROAD-flow-scripts has IHP's models without the core that they all place.
    placed = {
        kind for m in macros if m in homes for kind in re.findall(r"^\s*(\w+)\s*#\s*\(\s*\.", texts[homes[m]], re.M)
    }
    if homes.keys() >= macros.keys() | placed:
        defines = [define for family in families for define in family.get("defines", ())]
        return {f"model_{number}.v": path for number, path in enumerate(paths)}, defines, OWN
    if paths:
        lacking = min((macros.keys() | placed) - homes.keys())
        log.warning("The platform's Verilog lacks the module %s, so dexgen's own model stands for the macros", lacking)
    return {"models.v": "".join(macro.model() for macro in macros.values())}, [], ASSUMED


def check_wrapper(name: str, source: str, built: Implementation, platform: Platform, seed: int = 0) -> dict[str, Any]:
    """Write and read every word, and then at random, in the module `name` of `source` and in its tiling."""
    assert built.tiling
    memory, icarus = built.memory, require("iverilog")
    models, defines, origin = _models(name, built, platform)
    ports = ".enable(enable), .write(write), .address(address)"
    if memory.ports != SINGLE_PORT:
        ports = ".write(write), .write_address(address), .read(read), .read_address(other)"
    bench = render(
        Path(__file__).with_name("wrapper_bench.v"),
        name=name,
        words=memory.words,
        width=memory.width,
        address_bits=memory.address_bits,
        two_ports=int(memory.ports != SINGLE_PORT),
        ports=ports + ", .byte_enable(byte_enable)" * memory.byte_enables,
        clocks=_RANDOM_CLOCKS,
        seed=seed % (1 << 31),
    )
    files = {"memory.v": source, "tiled.v": wrapper("dexgen_tiled", built.tiling), **models, "bench.v": bench}
    build: Command = [icarus, "-g2012", *(f"-D{define}" for define in defines), "-s", "bench", "-o", "sim", *files]
    step = run_step("wrapper", [build, [icarus.beside("vvp"), "-n", "sim"]], files)
    reads, wrong = map(int, re.findall(r"^READS (\d+) WRONG (\d+)", step.log, re.M)[0])
    return {"passed": not wrong, "reads": reads, "wrong_clocks": wrong, "macro_models": origin}


def check_wrappers(generated: Generated, platform: Platform, seed: int = 0) -> Mapping[str, dict[str, Any]]:
    """A row from `check_wrapper` for each memory that `platform` builds from macros."""
    built = {name: each for name, each in implementations(generated, platform).items() if each.source == LIBERTY}
    rows = parallel_map(lambda n: check_wrapper(n, generated.sources[f"{n}.v"], built[n], platform, seed), list(built))
    return dict(zip(built, rows, strict=True))
