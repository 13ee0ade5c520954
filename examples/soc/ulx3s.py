"""Build the system for a ULX3S (LFE5U-85F), as a bitstream that holds the firmware, a network and its inputs.

python examples/soc/ulx3s.py MODEL X.npy -o FOLDER
"""

import argparse
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import images
from litex.build.generic_platform import Pins, Subsignal
from litex.build.lattice import LatticeECP5Platform
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL
from migen import ClockDomain
from system import System, generated_from, memory_timing

from dexgen.errors import BadInput, CheckFailed, DexgenError
from dexgen.flows.fpga.devices import ECP5, RESOURCE_NAMES, device_named
from dexgen.flows.fpga.mapping import excess, map_to
from dexgen.flows.fpga.network import Workload
from dexgen.flows.fpga.routing import route
from dexgen.flows.fpga.sources import fpga_sources
from dexgen.generated import Generated, open_generated
from dexgen.support.folder import check_section, publish
from dexgen.support.outputs import claim

HERE = Path(__file__).parent
TOP, SECTION, BITSTREAM, LOG = "soc", "ulx3s", "ulx3s.bit", "nextpnr.log"
DEVICE = device_named("LFE5U-85F")
ROUTER = replace(ECP5.router, options=())  # The default placer is much quicker, and suits an NPU.
CRYSTAL_HZ, CLOCK_MHZ = 25_000_000, 50
CLOCKS_MHZ = (25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75)
LEAST_MEMORY, MOST_MEMORY = 1 << 16, 1 << 18  # The most takes 128 of the FPGA's 208 block RAMs.
_PINS = [
    *((name, 0, Pins(1)) for name in ("clk", "button", "wifi_gpio0")),
    ("serial", 0, Subsignal("tx", Pins(1)), Subsignal("rx", Pins(1))),
]
"""ulx3s.lpf places them."""


class _Clock(LiteXModule):
    """The system is held in reset until the PLL has locked, and while the F1 button is down."""

    def __init__(self, platform: LatticeECP5Platform, clock_hz: int) -> None:
        self.cd_sys, self.pll = ClockDomain("sys"), ECP5PLL()
        self.pll.register_clkin(platform.request("clk"), CRYSTAL_HZ)
        self.pll.create_clkout(self.cd_sys, clock_hz, margin=0)
        self.comb += self.pll.reset.eq(platform.request("button")), platform.request("wifi_gpio0").eq(1)


def board_system(generated: Generated | None, memory_bytes: int, clock_hz: int, image: bytes = bytes(1)) -> System:
    platform = LatticeECP5Platform("LFE5U-85F-6BG381C", _PINS, toolchain="trellis")
    return System(platform, _Clock(platform, clock_hz), clock_hz, generated, memory_bytes, image)


def build(model: Path, inputs: Path, folder: Path, design: Path | None = None, mhz: int = CLOCK_MHZ) -> dict[str, Any]:
    """Write `ulx3s.bit` and nextpnr's log, and return the system's figures. Below `mhz`, only the log is written."""
    if mhz not in CLOCKS_MHZ:
        raise BadInput(f"mhz must be one of {', '.join(map(str, CLOCKS_MHZ))}, not {mhz}")
    with claim([model, inputs], []):
        check_section(folder, SECTION, [BITSTREAM, LOG])
        generated = open_generated(design) if design else generated_from(HERE / "ulx3s.toml")
        generated = replace(generated, sources=fpga_sources(generated))
        workload = Workload.of(generated.design, model, inputs, memory_timing(generated))
        binary = workload.simulated.compiled.binary
        memory_bytes = images.memory_for(binary, len(workload.samples), LEAST_MEMORY, MOST_MEMORY)
        system = partial(board_system, generated, memory_bytes, mhz * 10**6)
        image = images.network_image(system(), binary, workload.samples)

        mapped = map_to(DEVICE, system(image).verilog(TOP), TOP, kept=())
        if cause := excess(DEVICE, mapped.total()):
            raise CheckFailed(cause)
        routed = route(DEVICE, ROUTER, mapped, (HERE / "ulx3s.lpf").read_text(), mhz, seed=0)
        publish(folder, SECTION, {LOG: routed.log} | ({BITSTREAM: routed.bitstream} if routed.fmax_mhz >= mhz else {}))
    return asdict(mapped.total()) | {"luts": routed.luts, "fmax_mhz": routed.fmax_mhz, **workload.summary(mhz)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="an INT8 .onnx or .tflite file")
    parser.add_argument("inputs", type=Path, help="a .npy, which may hold a batch, or a .npz with an array per input")
    parser.add_argument("-o", "--output", type=Path, required=True, help=f"the folder that gets {BITSTREAM}")
    parser.add_argument("--design", type=Path, help="from `dexgen generate --shell npu`; by default, ulx3s.toml")
    parser.add_argument("--mhz", type=int, default=CLOCK_MHZ, help="the system's clock, by default %(default)s")
    given = parser.parse_args()
    try:
        found = build(given.model, given.inputs, given.output, given.design, given.mhz)
        print(", ".join(f"{found[key]:,} {name}" for key, name in RESOURCE_NAMES.items()))
        if found["fmax_mhz"] < given.mhz:
            raise CheckFailed(f"the system runs at {found['fmax_mhz']} MHz, not {given.mhz}: give a lower --mhz")
    except DexgenError as error:
        parser.exit(error.exit_status, f"Error: {error}\n")
    print(f"It routes at {found['fmax_mhz']} MHz, and is clocked at {given.mhz}")
    print(f"The NPU takes {found['clocks']:,.0f} clocks an inference: {found['inferences_per_s']:,.1f} a second")
    print(f"Load it with: openFPGALoader --board ulx3s {given.output / BITSTREAM}")


if __name__ == "__main__":
    main()
