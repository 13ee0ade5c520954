"""The system under Verilator. It is compiled once for each design, and takes its memory's content as it starts."""

from dataclasses import dataclass
from pathlib import Path

from litex.build.generic_platform import Pins, Subsignal
from litex.build.sim import SimPlatform
from migen import ClockDomain, Module
from system import MEMORY_NAME, System

from dexgen.generated import Generated
from dexgen.verify.npu.players import is_wide
from dexgen.verify.sim.verilated import run_model, verilate

HERE = Path(__file__).parent
TOP = "soc"
_CLOCK_HZ = 50_000_000
_CONSOLE = [
    Subsignal(f"{way}_{name}", Pins(bits))
    for way in ("source", "sink")
    for name, bits in (("valid", 1), ("ready", 1), ("data", 8))
]


class _Clock(Module):
    def __init__(self, platform: SimPlatform) -> None:
        self.clock_domains.cd_sys = ClockDomain("sys")
        self.comb += [self.cd_sys.clk.eq(platform.request("clk")), self.cd_sys.rst.eq(platform.request("rst"))]


def simulated_system(generated: Generated | None, memory_bytes: int) -> System:
    platform = SimPlatform("SIM", [("clk", 0, Pins(1)), ("rst", 0, Pins(1)), ("serial", 0, *_CONSOLE)])
    return System(platform, _Clock(platform), _CLOCK_HZ, generated, memory_bytes, uart="sim")


@dataclass(frozen=True)
class Simulation:
    system: System
    executable: Path

    @classmethod
    def build(cls, system: System) -> "Simulation":
        sources = {name: text for name, text in system.verilog(TOP).items() if name.endswith(".v")}
        model = verilate(sources, TOP, (), bool(system.generated) and is_wide(system.generated.design))
        return cls(system, model.link("soc", {"main.cpp": HERE / "main.cpp"}, ["main.cpp"]))

    def boot(self, image: bytes, most_clocks: int) -> str:
        """What the firmware prints until it ends. Raises `ToolError` if it is still running after `most_clocks`."""
        content = "".join(f"{word:x}\n" for word in self.system.words(image))
        files, _ = run_model(self.executable, {f"{TOP}_{MEMORY_NAME}.init": content}, ["console"], str(most_clocks))
        return files["console"].decode(errors="replace")
