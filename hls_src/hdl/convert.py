"""A MyHDL description, converted to one Verilog module."""

from __future__ import annotations

import functools
import inspect
import re
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec

from myhdl import ToVerilogWarning, block, toVerilog
from myhdl._extractHierarchy import _UserVerilogCode

from dexgen.hdl.definition import Module, Target, scan, target
from dexgen.hdl.inspection import use_quick_inspect
from dexgen.hdl.scope import Scope, current
from dexgen.ports import TEST_ENABLE
from dexgen.support.disk import scratch_dir
from dexgen.support.files import MARK

Processes = Sequence[Any]
"""What a description returns: its `@always` and `@always_comb` processes."""
P = ParamSpec("P")

_converter = threading.RLock()  # MyHDL's converter is one global object.
use_quick_inspect()


def module(
    name: str | Callable[..., str], waive: Sequence[str] = (), flatten: bool = False
) -> Callable[[Callable[P, Processes]], Callable[P, Module]]:
    """Turn a description with hashable parameters into a function that returns its `Module`.

    `name` is a format string over the parameters, or a function of them. Within one design it must tell
    different modules apart. `waive` lists Verilator warnings that this module, and no other, may raise.
    With `flatten`, synthesis merges the module into each one that uses it, and so optimises across its ports.
    """

    def decorate(describe: Callable[P, Processes]) -> Callable[P, Module]:
        signature = inspect.signature(describe)

        @functools.lru_cache(maxsize=256)
        def build(_: tuple[Target, bool], *arguments: tuple[str, Any]) -> Module:
            parameters = dict(arguments)
            label = name.format(**parameters) if isinstance(name, str) else name(**parameters)
            with _converter:
                return replace(_convert(label, describe, parameters, waive), flatten=flatten)

        @functools.wraps(describe)
        def built(*args: P.args, **kwargs: P.kwargs) -> Module:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return build((target(), scan()), *bound.arguments.items())

        return built

    return decorate


@block
def _structure() -> Processes:
    """Stands for a module's instances and wiring, which MyHDL copies out as user code."""
    return []


def _convert(
    name: str, describe: Callable[..., Processes], parameters: Mapping[str, Any], waive: Sequence[str]
) -> Module:
    scope = Scope()
    token = current.set(scope)
    try:
        top = block(describe)(**parameters)
        structure = "\n".join(map(str, scope.statements))
    finally:
        current.reset(token)
    if clashes := scope.bundles.keys() & {port.name for port in scope.ports}:
        raise ValueError(f"{name} has both a port and a bundle named {min(clashes)}")

    scope.ports.sort(key=lambda port: port.name == TEST_ENABLE)
    if structure:
        stub = _structure()
        stub.verilog_code = _UserVerilogCode(structure, {}, name, describe, __file__, 0)
        top.subs.insert(0, stub)
    # MyHDL would take names from Python variables and ports from arguments; the scope has both.
    top.sigdict, top.argnames = scope.nets, [port.name for port in scope.ports]
    top.argdict, top._inferInterface = scope.nets, lambda: None
    top.__doc__ = describe.__doc__

    with scratch_dir() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", ToVerilogWarning)  # Verilator's lint reports unread signals.
        warnings.filterwarnings("error", ".*not driven", ToVerilogWarning)
        toVerilog.name, toVerilog.directory, toVerilog.timescale = name, str(folder), "1ns/1ps"
        toVerilog.no_testbench = toVerilog.no_myhdl_header = True
        toVerilog(top)
        text = Path(folder, f"{name}.v").read_text()

    for port in scope.ports:
        if not re.search(rf"^{'output' if port.is_output else 'input'} (\S+ )?{port.name};", text, re.M):
            raise ValueError(f"{name}.{port.name} is an output that nothing drives, or an input that is")
    ports = {port.name: port for port in scope.ports}
    verilog = _finish(text, scope.localparams, waive)
    return Module(name, ports, verilog, tuple(scope.children.values()), scope.bundles, memory=scope.memory)


def _finish(text: str, localparams: Mapping[str, str], waive: Sequence[str]) -> str:
    # To MyHDL a localparam is a wire. Those that were read have been declared, and go ahead of the signals.
    declared = []
    for name, declaration in localparams.items():
        text, count = re.subn(rf"^wire (\S+ )?{name};\n", "", text, flags=re.M)
        declared += [declaration] * count
    if declared:
        text = re.sub(
            r"^(input|output) .*?\n\n", lambda m: m[0] + "".join(declared) + "\n", text, count=1, flags=re.M | re.S
        )
    # MyHDL lists a process's inputs in hash order, which differs from run to run.
    text = re.sub(
        r"(?<=^always @\()(?!posedge|negedge)[^)]*",
        lambda m: ", ".join(sorted(set(m[0].split(", ")) - localparams.keys())),
        text,
        flags=re.M,
    )
    lines = [
        f"// {MARK.capitalize()}, through MyHDL.",
        *(f"/* verilator lint_off {warning} */" for warning in waive),
        *(line.rstrip() for line in text.splitlines()),
        *(f"/* verilator lint_on {warning} */" for warning in waive),
    ]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"
