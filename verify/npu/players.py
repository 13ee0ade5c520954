"""The simulators of an NPU's Verilog, each of which plays scripts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from dexgen.design import Design
from dexgen.generated import Generated
from dexgen.support.folder import Content
from dexgen.support.tools import cores, parallel_map
from dexgen.verify.npu.script import Recording, Script
from dexgen.verify.sim.cosim import Cosimulation, Episode, bench_inputs
from dexgen.verify.sim.verilated import run_model, verilate

_WIDE_GROUPS = 64
_HERE = Path(__file__).parent
HARNESS: Mapping[str, Path] = {path.name: path for path in sorted((_HERE / "harness").iterdir())}
"""The C++ files, by name."""


class ScriptPlayer(ABC):
    """`copies` is how many scripts it plays at once."""

    copies = 1

    @abstractmethod
    def play(self, scripts: Sequence[Script]) -> list[Recording]:
        """Each script on an NPU of its own, which powers up in any state."""


def is_wide(design: Design) -> bool:
    """Whether it is an NPU that `verilate` should build as `wide`."""
    return design.is_npu and design.groups >= _WIDE_GROUPS


def link_with_board(
    generated: Generated, name: str, files: Mapping[str, Content], units: Sequence[str], *options: str
) -> Path:
    """An executable of the NPU and the C++ `units` among `files`, which may include `board.h` or `memory.h`."""
    model = verilate(generated.sources, generated.top, generated.ports, is_wide(generated.design))
    return model.link(name, {**HARNESS, **files}, units, *options)


class VerilatedNpu(ScriptPlayer):
    """With no Python in the clock loop. It is built once, and kept in the cache."""

    def __init__(self, generated: Generated) -> None:
        self.copies, self.executable = cores(), link_with_board(generated, "npu", {}, ["verilated.cpp"])

    def play(self, scripts: Sequence[Script]) -> list[Recording]:
        return parallel_map(self._play, scripts)

    def _play(self, script: Script) -> Recording:
        written, breach = run_model(self.executable, {"script.bin": script.encode()}, ["played.bin"])
        return Recording.of(written["played.bin"], breach.strip())


class CocotbNpu(ScriptPlayer):
    """Against cocotbext-axi's memory and processor, which have timing of their own.

    With `waveform`, which only Icarus writes, that of the last script is kept in `waves`.
    """

    def __init__(self, simulation: Cosimulation, waveform: bool = False) -> None:
        self.simulation, self.waveform, self.waves = simulation, waveform, b""

    def play(self, scripts: Sequence[Script]) -> list[Recording]:
        return list(map(self._play, scripts))

    def _play(self, script: Script) -> Recording:
        inputs = bench_inputs({}, [Episode(script)], Script.encode)
        played = self.simulation.run_bench(_HERE / "bench.py", inputs, self.waveform)
        self.waves = played.waveform or b""
        return Recording.of(bytes.fromhex(played.traces[0]["script"]), played.breach or "")
