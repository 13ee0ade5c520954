"""Every engine on one ECP5, the MMA's 16 blocks on the Zynq-7020, an NPU on the Artix-7, and the ULX3S examples."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
from _harness import pick, timed
from _sections import DATA, OUTPUT, ROOT, Figures, Table, data, section, view
from _unet import BRATS, UNET, unet_patch

from dexgen.config import load_design
from dexgen.design import Design
from dexgen.flows import build_fpga, generate, infer, map_network
from dexgen.flows.fpga.devices import RESOURCE_NAMES

_STREAM = Design("stream", groups=4, lanes=72, filters=1, tile=2, policies="none", pipeline=4)
_PARALLEL = Design("parallel", groups=1, lanes=36, banks=1, filters=1, tile=2, policies="none", pipeline=3)
DESIGNS = {
    "mma": ("", Design("mma")),
    "stream": ("`--pipeline 4` ¹", _STREAM),
    "parallel": ("`--pipeline 3 --banks 1` ¹", _PARALLEL),
    "multipliers": ("the same, `--coding multipliers`", _PARALLEL.replace(coding="multipliers")),
    "dex": ("`--policies end`", Design("dex", groups=4, lanes=72, policies="end")),
    "isc": ("It does not run the U-Net", Design("isc", groups=1, lanes=288)),
}
"""Each has 288 lanes of one activation bit, or 36 of eight."""

SYSTEM, KEYWORDS = ROOT / "examples" / "soc", DATA / "suite" / "keywords.tflite"
NPUS = {
    "stream": ("`stream` 8×16", {}),
    "multipliers": (
        "`parallel` 8×2, `--coding multipliers`",
        {"engine": "parallel", "lanes": 2, "coding": "multipliers"},
    ),
}
"""What each changes in the board's own design."""


def built(design: Design, device: str = "LFE5U-85F", verify: bool = True) -> Figures:
    generate(design, "design")
    report = build_fpga("design", device, verify=verify)
    if "failure" in report:
        raise SystemExit(f"{design}: {report['failure']}")
    return pick(report, "luts", "flip_flops", "block_rams", "dsps", "fmax_mhz", "harness", "tools")


for _name, (_, _design) in DESIGNS.items():
    section(f"fpga-{_name}")(partial(built, _design))
section("fpga-small-isc")(partial(built, Design("isc", groups=2, lanes=12)))
# A replay would only repeat the one block's, 16 times over.
section("fpga-zynq")(partial(built, Design("mma", blocks=16), "XC7Z020", verify=False))


@section("fpga-clocks", BRATS)
def clocks() -> Figures:
    """For the U-Net patch, on which all the exact engines must agree; and for `stream` with no empty plane."""
    patch = unet_patch()
    runs = {name: infer(UNET, patch, design) for name, (_, design) in DESIGNS.items() if name != "isc"}
    for name, run in runs.items():
        if not np.array_equal(run.outputs["logits"], runs["mma"].outputs["logits"]):
            raise SystemExit(f"{name} gives other U-Net outputs than mma")
    all_planes = map_network(UNET, DESIGNS["stream"][1]).total("clocks")
    return {name: run.total.clocks for name, run in runs.items()} | {"all_planes": all_planes}


@section("fpga-ulx3s")
def board() -> Figures:
    printed = timed([sys.executable, str(ROOT / "examples" / "ulx3s" / "bitstream.py"), "-o", "board"]).output
    counts = re.findall(r"([\d,.]+) (LUTs|block RAMs|DSPs|MHz)", printed)
    return {unit.lower().replace(" ", "_"): float(number.replace(",", "")) for number, unit in counts}


def npu_and_keyword(name: str) -> tuple[Path, Path]:
    generate(load_design(SYSTEM / "ulx3s.toml").replace(**NPUS[name][1]), "npu")
    np.save("x.npy", np.load(KEYWORDS.with_suffix(".npz"))["x"][:1])
    return Path("npu"), Path("x.npy")


def system_on_board(name: str) -> Figures:
    sys.path.append(str(SYSTEM))
    import ulx3s

    npu, keyword = npu_and_keyword(name)
    return ulx3s.build(KEYWORDS, keyword, OUTPUT / f"ulx3s-{name}", npu)


@section("fpga-npu-artix", data("suite"))
def npu_replayed() -> Figures:
    npu, keyword = npu_and_keyword("stream")
    report = build_fpga(npu, "XC7A100T", model=KEYWORDS, inputs=keyword)
    if "failure" in report:
        raise SystemExit(report["failure"])
    return pick(report, *RESOURCE_NAMES, "network", "replay")


for _name in NPUS:
    section(f"fpga-soc-{_name}", data("suite"))(partial(system_on_board, _name))


@view("fpga")
def compared(figures: Figures) -> Figures:
    clocks = figures["fpga-clocks"]

    def patches_s(name: str, counted: str) -> float:
        return figures[f"fpga-{name}"]["fmax_mhz"] * 1e6 / clocks[counted]

    def per_lut(name: str, counted: str) -> float:
        mma = patches_s("mma", "mma") / figures["fpga-mma"]["luts"]
        return patches_s(name, counted) / figures[f"fpga-{name}"]["luts"] / mma

    rows = []
    for name, (options, design) in DESIGNS.items():
        found, title = (
            figures[f"fpga-{name}"],
            f"`{design.engine}` {design.groups}×{design.lanes}",
        )
        unet = [""] * 3
        if name in clocks:
            unet = [clocks[name], f"{patches_s(name, name):.2f}", f"{per_lut(name, name):.2f}"]
        counts = pick(found, "luts", "flip_flops", "dsps").values()
        rows.append([title, options, *counts, f"{found['fmax_mhz']:.1f}", *unet])
    headers = ["Engine", "Options", "LUTs", "Flip-flops", "DSPs", "MHz", "U-Net clocks", "Patches/s"]
    return {"table": Table([*headers, "Per LUT, `mma` = 1"], rows), "all_planes": per_lut("stream", "all_planes")}


@view("fpga-boards")
def boards(figures: Figures) -> Table:
    def cells(found: Figures) -> list[object]:
        rates = f"{found['fmax_mhz']:.1f}", round(found["clocks"]), f"{found['inferences_per_s']:.0f}"
        return [*pick(found, *RESOURCE_NAMES).values(), *rates]

    headers = ["LUTs", "Flip-flops", "Block RAMs", "DSPs", "Routes at, MHz", "Clocks", "Inferences/s at 50 MHz"]
    rows = [[title, *cells(figures[f"fpga-soc-{name}"])] for name, (title, _) in NPUS.items()]
    return Table(["NPU", *headers], rows)
