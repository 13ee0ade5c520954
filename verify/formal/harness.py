"""A promise of the RTL as a Verilog harness, and its proof.

These proofs move a clock at a time. A clock gate is taken as an enable, a row of latches as a register, and a
write latch as a wire while it is enabled, which is what `blocks.storage` says of them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from dexgen.blocks.storage import CLOCK_GATE, clock_gate, write_latch
from dexgen.constraints import render
from dexgen.generated import Generated
from dexgen.hdl import Module
from dexgen.verify.formal.solver import PROVED, SIMULATED_ONLY, Method, Verdict, decide, elaborate

_HERE = Path(__file__).parent
_WRITE_LATCH = "dexgen_write_latch_"
_PROBE = "(* hierconn *)"
_FAILURES = 16
_FOR_ALL_TIME = Method("scleanup; &get; &scorr; &dc2; &put; addflop; pdr")
_BY_BDDS = Method("collapse; strash; orpos; iprove")
_SEARCHED_CLOCKS = 32
# Two clocks with the registers as inputs, and the outputs of the second.
_FROM_ANY_STATE = Method(
    f"frames -F 2; comb; cone -O {_FAILURES} -R {_FAILURES}; addflop; bmc3 -c -F 1",
    r"-1 +Frames = 0\b",
    search=f"bmc3 -c -F {_SEARCHED_CLOCKS}",
)


@dataclass(frozen=True)
class Property:
    """`harness` watches `dut`, if there is one. The promise holds only if its `lemmas` do.

    Modules that match `ignored` may put anything on their outputs. Those in `restated` get that Verilog for a body,
    which a lemma must justify unless it is empty; their ports can still be probed. Those in `copied` are emptied,
    and the harness may place `copy_of_NAME` on the ports of any one instance, which then stands for them all.

    A harness that is over after `clocks` is unrolled that far, and one of 0 clocks is decided with BDDs. Any other is
    proved for all time. An `inductive` one sets `broken` in place of `bad`, and says enough that from any state
    at all, nothing is broken a clock after nothing was. A `shortcut` that returns True is a proof with no solver.
    """

    name: str
    claim: str
    dut: Module | None
    harness: str
    ignored: Sequence[str] = ()
    clocks: int | None = None
    inductive: bool = False
    lemmas: Sequence[Property] = ()
    restated: Sequence[tuple[Module, str]] = ()
    copied: Sequence[Module] = ()
    shortcut: Callable[[Generated], bool] | None = None

    @property
    def looks_inside(self) -> bool:
        """Whether it relies on more of `dut` than its ports."""
        return bool(self.restated or self.copied) or _PROBE in self.harness


def body(file: str, **values: object) -> str:
    """A harness from the `properties` folder."""
    return render(_HERE / "properties" / file, **values)


def inner(net: str) -> str:
    """How a harness names a net inside `dut`, once it has been probed."""
    return f"\\dut.{net} "


def probes(widths: Mapping[str, int]) -> str:
    """Declarations of nets inside `dut`, by their paths. One that does not exist takes any value."""
    return "".join(f"{_PROBE} wire [{width - 1}:0] {inner(net)};\n" for net, width in widths.items())


def chosen(selector: str, widths: Mapping[str, int], choices: Sequence[Mapping[str, object]]) -> str:
    """A wire `its_NAME` for each of `widths`: that expression of the choice numbered `selector`, or else 0."""
    chains = {name: "".join(f"{selector} == {i} ? ({c[name]}) : " for i, c in enumerate(choices)) for name in widths}
    return "".join(f"wire [{width - 1}:0] its_{name} = {chains[name]}0;\n" for name, width in widths.items())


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


def _harness(promise: Property) -> str:
    ports = promise.dut.ports if promise.dut else {}
    text = "".join(f"wire [{port.width - 1}:0] {name};\n" for name, port in ports.items() if name != "clk")
    if promise.dut:
        text += f"{promise.dut.name} dut ({', '.join(f'.{name}({name})' for name in ports)});\n"
    if promise.inductive:
        text += body("induction.v", bits=_FAILURES)
    return f"module proof (output [{_FAILURES - 1}:0] bad);\nwire clk = 1;\n{text}{promise.harness}endmodule\n"


def _method(promise: Property) -> Method:
    if promise.clocks == 0:
        return _BY_BDDS
    if clocks := promise.clocks:
        return Method(f"addflop; bmc3 -c -F {clocks}", rf"-1 +Frames = {clocks - 1}\b")
    return _FROM_ANY_STATE if promise.inductive else _FOR_ALL_TIME


def prove(promise: Property, generated: Generated, seconds: float) -> Verdict:
    """The verdict on the Verilog now in the folder."""
    if promise.dut and promise.looks_inside and promise.dut.hierarchy().keys() - generated.modules.keys():
        return Verdict(SIMULATED_ONLY, "another release wrote this Verilog, with other modules: generate it again")
    for lemma in promise.lemmas:
        if (verdict := prove(lemma, generated, seconds)).status != PROVED:
            return Verdict(verdict.status, f"{lemma.name}: {verdict.detail}")
    if promise.shortcut and promise.shortcut(generated):
        return Verdict(PROVED)
    bodies = [*promise.restated, *((module, "") for module in promise.copied)]
    files, restated = {}, {module.name: module.with_body(text) for module, text in bodies}
    roots = [promise.dut.name] if promise.dut else []
    for module in promise.copied:
        roots += generated.modules.get(module.name, ())
        source = generated.sources.get(f"{module.name}.v", "")
        files[f"copy_of_{module.name}"] = re.sub(rf"\b{module.name}\b", f"copy_of_{module.name}", source)
    cut_out = [*promise.ignored, *restated]
    needed = {name: cut for root in roots for name, cut in _needed(generated, root, cut_out).items()}
    for name in needed:
        files[name] = generated.sources.get(f"{name}.v", "")
        if found := _stand_in(name):
            leaf, meaning = found
            if files[name].split() != leaf.verilog.split():
                return Verdict(SIMULATED_ONLY, f"{name} has been edited, and the proof relies on it as generated")
            files[name] = leaf.with_body(meaning)
    files |= restated
    cuts = "".join(f"blackbox {name}\n" for name, cut in needed.items() if cut and name not in restated)
    script = render(_HERE / "clocks.ys", cuts=cuts)
    inputs = {"design.v": "".join(files.values()), "proof.v": _harness(promise)}
    inputs["clocks.v"] = (_HERE / "clocks.v").read_text()
    graph = {"proof.aig": elaborate("the RTL", script, inputs, ["proof.aig"]) / "proof.aig"}
    return decide("read proof.aig", _method(promise), graph, seconds)
