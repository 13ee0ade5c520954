"""Design folders for OpenROAD-flow-scripts: `orfs/` for its `nangate45`, and `synth/orfs/` for another platform."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dexgen.blocks.storage import CLOCK_GATE
from dexgen.constraints import DEFAULT_PERIOD_NS, DEFAULT_UTILISATION_PERCENT, render
from dexgen.flows.asic.description import KNOWN, NANGATE45, known
from dexgen.flows.asic.leaves import with_library_cells
from dexgen.flows.asic.macros import LIBERTY, Macro
from dexgen.flows.asic.memories import Implementation, implement, macros_of, wrappers
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.pnr.settings import floorplan_script, macro_files, power_grid_script
from dexgen.flows.asic.roles import Roles
from dexgen.generated import Generated, count_instances, options_digest
from dexgen.hdl import scanning
from dexgen.memories import Memory
from dexgen.ports import TEST_ENABLE
from dexgen.support.folder import Content

_FAKERAM45_UM2 = {
    (32, 32): 795,
    (64, 7): 387,
    (64, 15): 659,
    (64, 21): 949,
    (64, 32): 1241,
    (64, 96): 4875,
    (128, 64): 5480,
    (256, 16): 3155,
    (256, 32): 5066,
    (512, 64): 17301,
    (1024, 32): 16406,
}
"""The densest of that platform's macros, by words and width, so that `generate` needs no copy of it."""
_NANGATE45_FLIP_FLOP_UM2 = 4.522
_LEAST_MEMORY_LIMIT = 4096  # That flow's own.
_FLOORPLAN_HOOKS = {
    "PRE_FLOORPLAN_TCL": "die",
    "FASTROUTE_TCL": "tracks",
    "POST_FLOORPLAN_TCL": "macros",
    "PRE_IO_PLACEMENT_TCL": "pins",
}
"""That flow's variables through which a design with macros gets the floorplan of `pnr`, each with its script."""
_SCAN_HOOKS = {"PRE_RESIZE_TCL": "test_enable"}


def _fakeram45() -> list[Macro]:
    pins, macros = known(NANGATE45)["memories"]["fakeram45"]["pins"], []
    for (words, width), area_um2 in _FAKERAM45_UM2.items():
        bits = {"address": Memory(words, width).address_bits, "d": width, "mask": width, "q": width}
        widths = {pin: bits.get(role, 1) for role, pin in pins.items()}
        macros.append(Macro(f"fakeram45_{words}x{width}", words, width, pins, widths, area_um2))
    return macros


def _folder(
    design: Mapping[str, Any],
    sources: Mapping[str, str],
    own: Mapping[str, str],
    rtl: str,
    lists: Mapping[str, Sequence[str]],
    hooks: Mapping[str, str],
    **settings: object,
) -> dict[str, str]:
    """`own` takes the place of those `sources`, and the rest are found in `rtl`. `design` is as in `design.json`."""
    names = {file: "clock_gate.v" if file == f"{CLOCK_GATE}.v" else file for file in own}
    counts, inferred = count_instances(design["modules"], design["top"]), 0
    for file in sources.keys() - own.keys():
        arrays = re.findall(r"^reg (?:\[(\d+):0\] )?\w+ \[0:(\d+)-1\];", sources[file], re.M)
        inferred += counts[file.removesuffix(".v")] * sum((int(top or 0) + 1) * int(words) for top, words in arrays)
    verilog = [f"$(HERE)/{names.get(file) or f'{rtl}/{file}'}" for file in sources]
    scripts = {variable: [f"$(HERE)/{name}.tcl"] for variable, name in hooks.items()}
    lines = (
        " \\\n    ".join([f"export {name} =", *paths])
        for name, paths in {**lists, **scripts, "VERILOG_FILES": verilog}.items()
        if paths
    )
    config = render(
        "orfs.mk",
        top=design["top"],
        nickname=f"{design['top']}_{options_digest(design['design'])[:8]}",
        utilisation=DEFAULT_UTILISATION_PERCENT,
        memory_bits=max(inferred, _LEAST_MEMORY_LIMIT),
        lists="\n".join(lines),
        **settings,
    )
    files = {f"orfs/{name}.tcl": render(f"orfs_{name}.tcl") for name in hooks.values()}
    return {"orfs/config.mk": config, **files, **{f"orfs/{names[file]}": text for file, text in own.items()}}


def design_folder(description: Mapping[str, Any], verilog: Mapping[str, str]) -> dict[str, str]:
    """The files of `orfs/` by relative path, from what `emit` gives.

    They use the folder's own Verilog, but for the library's clock gate and for memories, which become `fakeram45`.
    """
    memories = {name: Memory(**memory) for name, memory in description["memories"].items()}
    built = {name: implement(memory, _fakeram45(), _NANGATE45_FLIP_FLOP_UM2) for name, memory in memories.items()}
    chosen = {name: each for name, each in built.items() if each}
    gate = {"cell": "CLKGATE_X1", "test_port": "", "test_pin": ""}
    if scan := any(port["name"] == TEST_ENABLE for port in description["ports"]):
        gate = {"cell": "CLKGATETST_X1", "test_port": f", input {TEST_ENABLE}", "test_pin": f", .SE({TEST_ENABLE})"}
    lists = {
        f"ADDITIONAL_{kind.upper()}S": [f"$(PLATFORM_DIR)/{kind}/{name}.{kind}" for name in macros_of(chosen)]
        for kind in ("lef", "lib")
    }
    return _folder(
        description,
        {path.removeprefix("rtl/"): text for path, text in verilog.items()},
        {f"{CLOCK_GATE}.v": render("orfs_clock_gate.v", name=CLOCK_GATE, **gate), **wrappers(chosen)},
        "../rtl",
        lists,
        _SCAN_HOOKS if scan else {},
        platform=NANGATE45,
        sdc="../constraints/design.sdc",
        period_ps=round(1000 * DEFAULT_PERIOD_NS),
    )


def platform_folder(
    generated: Generated,
    platform: Platform,
    roles: Roles,
    built: Mapping[str, Implementation],
    period_ns: float,
) -> dict[str, Content]:
    """The files of `synth/orfs/`, from `synth/`. There are none unless a known platform was named."""
    if not platform.source or platform.name not in KNOWN:
        return {}
    gate = f"{CLOCK_GATE}.v"
    with scanning(generated.design.scan):
        own = with_library_cells({file: text for file, text in generated.sources.items() if file == gate}, roles)
    macros = [macro for macro in macros_of(built).values() if macro.source == LIBERTY]
    files: dict[str, Content] = {f"orfs/{m.name}.lib": m.liberty[platform.corners[0]] for m in macros}
    libraries = "ADDITIONAL_TYP_LIBS" if platform.name == "ihp-sg13g2" else "ADDITIONAL_LIBS"
    lists = {libraries: [f"$(HERE)/{macro.name}.lib" for macro in macros]}
    for variable, kind in (("ADDITIONAL_LEFS", "lef"), ("ADDITIONAL_GDS", "gds")):
        found = macro_files(platform, macros, kind, needed=False)
        files |= {f"orfs/macro_{number}.{kind}": path for number, path in enumerate(found)}
        lists[variable] = [f"$(HERE)/macro_{number}.{kind}" for number in range(len(found))]
    if macros:
        files["orfs/pdn.tcl"], lists["PDN_TCL"] = power_grid_script(platform), ["$(HERE)/pdn.tcl"]
        files["orfs/dexgen.tcl"] = floorplan_script(platform)
    design = {"top": generated.top, "design": generated.design.as_dict(), "modules": generated.modules}
    settings = {"platform": platform.name, "sdc": "../design.sdc", "period_ps": round(1000 * period_ns)}
    hooks = (_FLOORPLAN_HOOKS if macros else {}) | (_SCAN_HOOKS if generated.design.scan else {})
    own |= wrappers(built)
    return {**files, **_folder(design, generated.sources, own, "../../rtl", lists, hooks, **settings)}
