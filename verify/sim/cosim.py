"""Running cocotb tests on a design under Icarus or Verilator."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import cocotb_tools.config as cocotb_config
import numpy as np

from dexgen.errors import ToolError
from dexgen.ports import Port
from dexgen.support.folder import Content
from dexgen.support.tools import Command, Step, once, require, run_step
from dexgen.support.tools.libpython import libpython
from dexgen.support.tools.step import blame_verilog
from dexgen.verify.program import Program, Trace
from dexgen.verify.sim.channels import channels_of, decode, encode
from dexgen.verify.sim.verilated import verilate

WAVEFORM = "waves.vcd"
_BENCH = Path(__file__).with_name("channel_bench.py")
# The chances of a stall and of back-pressure, taken in turn by the episodes.
HANDLING = ((0.3, 0.3), (0.0, 0.8), (0.6, 0.0), (0.0, 0.0))
T = TypeVar("T")


@dataclass(frozen=True)
class Episode(Generic[T]):
    """A program, the chance that an input stalls or an output is held back, and a clock to reset at."""

    program: T
    seed: int = 0
    stall: float = 0
    hold: float = 0
    reset_at: int | None = None


def episodes_of(program: T, seed: int, turn: int, reset_span: Callable[[], tuple[int, int]]) -> list[Episode[T]]:
    """`program` under that turn's handling. On every third turn, first an attempt that a reset cuts short.

    The reset comes at a random clock from the first of `reset_span()` to just before the second.
    """
    episode = Episode(program, seed * 1000 + turn, *HANDLING[turn % len(HANDLING)])
    if turn % 3:
        return [episode]
    return [replace(episode, reset_at=int(np.random.default_rng(episode.seed).integers(*reset_span()))), episode]


def bench_inputs(
    settings: Mapping[str, Any], episodes: Sequence[Episode[T]], encoded: Callable[[T], bytes]
) -> dict[str, Content]:
    """The files that a `Bench` reads, by name."""
    handling = [{name: value for name, value in vars(episode).items() if name != "program"} for episode in episodes]
    programs = {f"program{i}.bin": encoded(episode.program) for i, episode in enumerate(episodes)}
    return {**programs, "bench.json": json.dumps({**settings, "episodes": handling})}


@dataclass(frozen=True)
class Played(Generic[T]):
    """A trace for each episode up to the first `breach` of the protocol, if any. Resets leave theirs empty."""

    traces: list[T]
    breach: str | None
    clocks: int
    waveform: bytes | None


@dataclass(frozen=True)
class Cosimulation:
    """Verilog `sources` under `simulator`: "iverilog", which takes `defines`, or "verilator", which takes `wide`."""

    simulator: str
    sources: Mapping[str, Content]
    top: str
    ports: Sequence[Port]
    defines: Sequence[str] = field(default=())
    wide: bool = False

    @property
    def name(self) -> str:
        return f"cocotb on {self.simulator}"

    def _icarus(self, waveform: bool) -> tuple[Command, dict[str, Content]]:
        icarus, sources, tops = require("iverilog"), dict(self.sources), ["-s", self.top]
        if waveform:
            dump = f'initial begin $dumpfile("{WAVEFORM}"); $dumpvars(3, {self.top}); end'
            sources["dexgen_dump.v"] = f"module dexgen_dump; {dump} endmodule\n"
            tops += ["-s", "dexgen_dump"]
        options = ["-g2005", "-f", "timescale.f", *(f"-D{name}" for name in self.defines), *tops]
        command: Command = [icarus, *options, "-o", "design.vvp", *sources]
        with blame_verilog(r"^(\w+\.v:\d+: .*error.*)"):
            built = run_step("iverilog", [command], {**sources, "timescale.f": "+timescale+1ns/1ps\n"}, ["design.vvp"])
        interface = str(cocotb_config.lib_name_path("vpi", "icarus"))
        return [icarus.beside("vvp"), "-n", "-m", interface, "design.vvp"], {"design.vvp": built / "design.vvp"}

    def _verilator(self) -> tuple[Command, dict[str, Content]]:
        main, libraries = cocotb_config.share_dir / "lib/verilator/verilator.cpp", str(cocotb_config.libs_dir)
        options = ["-rdynamic", f"-L{libraries}", "-lcocotbvpi_verilator", "-Xlinker", "-rpath", "-Xlinker", libraries]
        model = verilate(self.sources, self.top, self.ports, self.wide)
        return [str(model.link("cocotb", {"cocotb.cpp": main}, ["cocotb.cpp"], *options))], {}

    @contextmanager
    def run_test(
        self, test: Path, inputs: Mapping[str, Content], outputs: Sequence[str], waveform: bool = False
    ) -> Iterator[Step]:
        """Run the cocotb tests in the file `test`. They must all pass, and write `outputs`."""
        command, files = self._icarus(waveform) if self.simulator == "iverilog" else self._verilator()
        environment = {
            "GPI_USERS": f"{libpython()};{cocotb_config.pygpi_entry_point()}",
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": ".",
            "COCOTB_TEST_MODULES": test.stem,
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TRUST_INERTIAL_WRITES": str(int(self.simulator == "verilator")),
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "TOPLEVEL_LANG": "verilog",
        }
        everything = {**files, **inputs, test.name: test}
        with once("cocotb", [command], everything, outputs, environment=environment, check=_all_passed) as step:
            yield step

    def run_bench(self, bench: Path, inputs: Mapping[str, Content], waveform: bool = False) -> Played[dict[str, Any]]:
        """Have the `Bench` in the file `bench` play `bench_inputs`. Only Icarus writes a waveform."""
        with self.run_test(bench, inputs, ["played.json"], waveform) as step:
            found = json.loads((step / "played.json").read_text())
            waves = (step / WAVEFORM).read_bytes() if waveform else None
        return Played(found["played"], found["breach"], found["clocks"], waves)

    def play(self, episodes: Sequence[Episode[Program]], waveform: bool = False) -> Played[Trace]:
        """Play `episodes` on an engine's channels, with no reset between them."""
        channels = channels_of(self.ports)
        inputs = bench_inputs({"channels": list(map(asdict, channels))}, episodes, lambda each: encode(each, channels))
        played = self.run_bench(_BENCH, inputs, waveform)
        raw = [{name: bytes.fromhex(rows) for name, rows in outputs.items()} for outputs in played.traces]
        return Played([decode(outputs, 0, channels) for outputs in raw], played.breach, played.clocks, played.waveform)


def _all_passed(step: Step) -> None:
    """cocotb exits with 0 whether its tests fail or never run."""
    if not re.search(r"TESTS=([1-9]\d*) PASS=\1 ", step.log):
        raise ToolError("a cocotb test failed, or none ran")
