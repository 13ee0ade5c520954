"""A promise of the RTL as a Verilog harness, and its proof.

These proofs move a clock at a time. A clock gate is taken as an enable, a row of latches as a register, and a
write latch as a wire while it is enabled, which is what `blocks.storage` says of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from dexgen.blocks.storage import CLOCK_GATE, clock_gate, write_latch
from dexgen.constraints import render
from dexgen.generated import Generated
from dexgen.hdl import Module
from dexgen.verify.formal.solver import SIMULATED_ONLY, Method, Verdict, decide, elaborate

_HERE = Path(__file__).parent
_WRITE_LATCH = "dexgen_write_latch_"
_MOST_FAILURES = 8
_FOR_ALL_TIME = Method("scleanup; &get; &scorr; &dc2; &put; addflop; pdr")


@dataclass(frozen=True)
class Property:
    """`harness` watches `dut`. Modules that match `ignored` may put anything on their outputs.

    A harness that is over after `clocks` is unrolled that far; any other is proved for all time.
    """

    name: str
    claim: str
    dut: Module
    harness: str
    ignored: Sequence[str] = ()
    clocks: int | None = None


def body(file: str, **values: object) -> str:
    """A harness from the `properties` folder."""
    return render(_HERE / "properties" / file, **values)


def _ports(module: Module) -> list[str]:
    return [f"{'output' if p.is_output else 'input'} [{p.width - 1}:0] {p.name}" for p in module.ports.values()]


def _stand_in(name: str) -> tuple[Module, str] | None:
    """The leaf that `name` should be, and its meaning from one clock to the next."""
    if name == CLOCK_GATE:
        return clock_gate(), "assign gated = clk & enable;"
    if name.startswith(_WRITE_LATCH):
        width = int(name.removeprefix(_WRITE_LATCH))
        return write_latch(width), f"wire [{width - 1}:0] anything;\nassign q = enable ? d : anything;"
    return None


def _needed(generated: Generated, name: str, ignored: Sequence[str]) -> dict[str, bool]:
    """The module `name` and those below it, each with whether it is ignored. Nothing below such a one is needed."""
    if any(fnmatch(name, pattern) for pattern in ignored):
        return {name: True}
    below = (_needed(generated, child, ignored) for child in generated.modules.get(name, ()))
    return {name: False, **{module: cut for found in below for module, cut in found.items()}}


def prove(promise: Property, generated: Generated, seconds: float) -> Verdict:
    """The verdict on the Verilog now in the folder."""
    dut, files = promise.dut, {}
    needed = _needed(generated, dut.name, promise.ignored)
    for name in needed:
        files[name] = generated.sources.get(f"{name}.v", "")
        if found := _stand_in(name):
            if files[name].split() != found[0].verilog.split():
                return Verdict(SIMULATED_ONLY, f"{name} has been edited, and the proof relies on it as generated")
            files[name] = f"module {name} ({', '.join(_ports(found[0]))});\n{found[1]}\nendmodule\n"
    wires = "".join(f"wire [{port.width - 1}:0] {port.name};\n" for port in dut.ports.values())
    connections = ", ".join(f".{name}({name})" for name in dut.ports)
    harness = (
        f"module proof (output [{_MOST_FAILURES - 1}:0] bad);\n{wires}{dut.name} dut ({connections});\n"
        f"assign clk = 1;\n{promise.harness}endmodule\n"
    )
    script = render(_HERE / "clocks.ys", cuts="".join(f"blackbox {name}\n" for name, cut in needed.items() if cut))
    inputs = {"design.v": "".join(files.values()), "proof.v": harness, "clocks.v": (_HERE / "clocks.v").read_text()}
    graph = {"proof.aig": elaborate("the RTL", script, inputs, ["proof.aig"]) / "proof.aig"}
    clocks = promise.clocks
    method = Method(f"bmc3 -g -F {clocks}", rf"-1 +Frames = {clocks - 1}\b") if clocks else _FOR_ALL_TIME
    return decide("read proof.aig", method, graph, seconds)
