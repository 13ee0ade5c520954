"""The FPGAs that dexgen knows: how each family is mapped and routed, and what each device holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from fnmatch import fnmatchcase

from dexgen.support.values import unknown

DEFAULT_DEVICE = "LFE5U-85F"


@dataclass(frozen=True)
class Resources:
    luts: int = 0
    flip_flops: int = 0
    block_rams: int = 0
    dsps: int = 0

    def __add__(self, other: Resources) -> Resources:
        return Resources(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, copies: int) -> Resources:
        return Resources(*(count * copies for count in astuple(self)))


RESOURCE_NAMES = {"luts": "LUTs", "flip_flops": "flip-flops", "block_rams": "block RAMs", "dsps": "DSPs"}


@dataclass(frozen=True)
class Router:
    """A family's nextpnr and the packer that comes with it."""

    tool: str
    pins_option: str
    pins_suffix: str
    layout_option: str
    packer: str
    bitstream_suffix: str
    lut_site: str  # What nextpnr calls the place of one LUT.
    options: tuple[str, ...] = ()
    paired: bool = False  # Whether a flip-flop takes the site of the LUT before it.

    def sites(self, registers: Resources) -> int:
        """The LUT sites of logic in which every LUT feeds one flip-flop."""
        return registers.flip_flops if self.paired else registers.luts


@dataclass(frozen=True)
class Family:
    """`costs` gives the resources of each cell type, by pattern. `models` is Yosys's file of simulation models."""

    name: str
    synthesis: str
    without_dsps: str
    costs: Mapping[str, Resources]
    models: str
    router: Router | None = None
    unmodelled: tuple[str, ...] = ()

    def cost(self, cell: str) -> Resources:
        return next((cost for pattern, cost in self.costs.items() if fnmatchcase(cell, pattern)), Resources())


@dataclass(frozen=True)
class Device:
    """`part` selects it, in its slowest speed grade. `pins` are the harness's clock, input and output."""

    name: str
    family: Family
    capacity: Resources
    part: tuple[str, ...]
    pins: tuple[str, ...] = ()


_LUT, _FLIP_FLOP, _RAM, _DSP = Resources(luts=1), Resources(flip_flops=1), Resources(block_rams=1), Resources(dsps=1)
# The default placer scatters flip-flops that have many different resets, as the lanes' do.
_ECP5_PLACER = ("--placer", "static")

ECP5 = Family(
    "ECP5",
    "synth_lattice -family ecp5 -nowidelut",
    "synth_lattice -family ecp5 -nowidelut -nodsp",
    {
        "LUT4": _LUT,
        "CCU2C": _LUT * 2,
        "TRELLIS_DPR16X4": _LUT * 6,
        "TRELLIS_FF": _FLIP_FLOP,
        "DP16KD": _RAM,
        "MULT18X18D": _DSP,
    },
    "+/lattice/cells_sim_ecp5.v",
    Router("nextpnr-ecp5", "--lpf", "lpf", "--textcfg", "ecppack", "bit", "TRELLIS_COMB", _ECP5_PLACER),
    unmodelled=("DP16KD",),
)
ICE40 = Family(
    "iCE40",
    "synth_ice40 -dsp",
    "synth_ice40",
    {"SB_LUT4": _LUT, "SB_DFF*": _FLIP_FLOP, "SB_RAM40_4K*": _RAM, "SB_MAC16": _DSP},
    "+/ice40/cells_sim.v",
    Router("nextpnr-ice40", "--pcf", "pcf", "--asc", "icepack", "bin", "ICESTORM_LC", paired=True),
)
_XILINX_COSTS = {
    **dict.fromkeys(("LUT[1-6]", "INV", "SRL*", "RAM32X1S", "RAM64X1S"), _LUT),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), _LUT * 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), _LUT * 4),
    "FD*": _FLIP_FLOP,
    "RAMB18E[12]": _RAM,
    "RAMB36E[12]": _RAM * 2,
    "DSP48E[12]": _DSP,
}


def _xilinx(name: str, options: str, *unmodelled: str) -> Family:
    synthesis = f"synth_xilinx {options} -flatten -noiopad -noclkbuf"
    return Family(name, synthesis, f"{synthesis} -nodsp", _XILINX_COSTS, "+/xilinx/cells_sim.v", unmodelled=unmodelled)


SERIES_7 = _xilinx("7-series", "-family xc7", "RAMB18E1", "RAMB36E1")
# Yosys 0.69 lists a LUT RAM of 16 address bits for this family, chooses it for deep memories, and then cannot map it.
ULTRASCALE_PLUS = _xilinx("UltraScale+", "-family xcup -nolutram", "RAMB18E2", "RAMB36E2", "DSP48E2")


def _ecp5(size: int, luts: int, block_rams: int, dsps: int) -> Device:
    part = (f"--{size}k", "--package", "CABGA381", "--speed", "6")
    return Device(f"LFE5U-{size}F", ECP5, Resources(luts, luts, block_rams, dsps), part, ("G2", "M1", "B2"))


def _ice40(size: str, package: str, capacity: Resources, pins: tuple[str, ...]) -> Device:
    return Device(f"iCE40{size.upper()}", ICE40, capacity, (f"--{size}", "--package", package), pins)


ZYNQ_7020 = Device("XC7Z020", SERIES_7, Resources(53_200, 106_400, 280, 220), ("xc7z020clg400-1",))
DEVICES = (
    _ecp5(85, 83_640, 208, 156),
    _ecp5(45, 43_848, 108, 72),
    _ecp5(25, 24_288, 56, 28),
    _ice40("hx8k", "ct256", Resources(7680, 7680, 32, 0), ("J3", "B10", "B5")),
    _ice40("up5k", "sg48", Resources(5280, 5280, 30, 8), ("35", "6", "11")),
    _ice40("hx1k", "tq144", Resources(1280, 1280, 16, 0), ("21", "9", "99")),
    ZYNQ_7020,
    Device("XC7A35T", SERIES_7, Resources(20_800, 41_600, 100, 90), ("xc7a35tcsg324-1",)),
    Device("XC7A100T", SERIES_7, Resources(63_400, 126_800, 270, 240), ("xc7a100tcsg324-1",)),
    Device("XC7A200T", SERIES_7, Resources(134_600, 269_200, 730, 740), ("xc7a200tsbg484-1",)),
    Device("XCK26", ULTRASCALE_PLUS, Resources(117_120, 234_240, 288, 1248), ("xck26-sfvc784-2LV-c",)),
)
_SHORT_NAMES = {
    "ecp5": DEFAULT_DEVICE,
    "ice40": "iCE40HX8K",
    **dict.fromkeys(("zynq", "zynq7020"), "XC7Z020"),
    **dict.fromkeys(("artix", "artix7"), "XC7A100T"),
    **dict.fromkeys(("kria", "k26", "kriak26"), "XCK26"),
}


def device_named(name: str) -> Device:
    """The device `name`, whatever its case and hyphens. Short names such as `85k`, `ice40` or `kria` will do."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text)).lower()

    wanted = plain(_SHORT_NAMES.get(plain(name), name))
    for device in DEVICES:
        size = plain(device.part[0])
        if wanted in (plain(device.name), size, plain(device.family.name) + size):
            return device
    raise unknown("device", name, [device.name for device in DEVICES])
