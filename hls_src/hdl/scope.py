"""The ports, wires and constants of the module that is being written."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from myhdl import SignalType, modbv

from dexgen.hdl.bits import Bit, Bits, Wiring, bits, join
from dexgen.hdl.definition import Module, PortGroup
from dexgen.memories import Memory
from dexgen.ports import TEST_ENABLE, Port

Net = Any
"""A MyHDL signal with a name in its module."""


class _Named(SignalType):  # type: ignore[misc]
    label: str


@dataclass
class Scope:
    nets: dict[str, Net] = field(default_factory=dict)
    ports: list[Port] = field(default_factory=list)
    children: dict[str, Module] = field(default_factory=dict)
    bundles: dict[str, PortGroup] = field(default_factory=dict)
    localparams: dict[str, str] = field(default_factory=dict)
    """The declaration of each."""
    statements: list[object] = field(default_factory=list)
    """Assignments and instances, which `str` turns into Verilog."""
    inputs: set[str] = field(default_factory=set)
    driven: set[Bit] = field(default_factory=set)
    memory: Memory | None = None

    def use(self, wiring: Wiring, driven: bool) -> Bits:
        """The bits of `wiring`, with MyHDL told that something outside its processes drives or reads them."""
        wires = bits(wiring)
        if driven:
            if not wires.nets.isdisjoint(self.inputs) or not all(bit.net for bit in wires.items):
                raise ValueError(f"{wires.verilog()} is an input or a constant, which nothing here may drive")
            if not self.driven.isdisjoint(wires.items):
                raise ValueError(f"{wires.verilog()} must have one driver, but is connected twice")
            self.driven.update(wires.items)
        for name in wires.nets:
            net = self.nets[name]
            net._markUsed()
            if driven:
                net.driven = "wire"
            else:
                net.read = True
        return wires


def wrapped(line: str, indent: str = "") -> str:
    return textwrap.fill(line, 110, initial_indent=indent, subsequent_indent=indent + "    ", break_long_words=False)


current: ContextVar[Scope] = ContextVar("scope")


def wire(name: str, width: int = 1) -> Net:
    """A new signal of `width` bits: a register if a clocked process drives it."""
    nets = current.get().nets
    if name in nets or width < 1:
        raise ValueError(f"signal {name!r} of {width} bits is empty or is declared twice")
    nets[name] = net = _Named(False if width == 1 else modbv(0)[width:])
    net.label = name
    return net


def port_in(name: str, width: int = 1) -> Net:
    current.get().ports.append(Port(name, width, is_output=False))
    current.get().inputs.add(name)
    return wire(name, width)


def port_out(name: str, width: int = 1) -> Net:
    current.get().ports.append(Port(name, width, is_output=True))
    return wire(name, width)


def scan_port() -> Net:
    """This module's test enable, which becomes its last port when it is first asked for."""
    nets = current.get().nets
    return nets[TEST_ENABLE] if TEST_ENABLE in nets else port_in(TEST_ENABLE)


def declare_memory(memory: Memory) -> None:
    """Say that this whole module is `memory`, with the ports of `blocks.memory`. The design then lists it."""
    current.get().memory = memory


def drive(sink: Wiring, source: Wiring) -> None:
    """Tie `sink` to `source`, which is as wide."""
    if len(sink) != len(source):
        raise ValueError(f"{bits(sink).verilog()} has {len(sink)} bits, but its source has {len(source)}")
    scope = current.get()
    scope.statements.append(
        wrapped(f"assign {scope.use(sink, True).verilog()} = {scope.use(source, False).verilog()};")
    )


def alias(name: str, source: Wiring) -> Net:
    """`source` as a signal, which a MyHDL process can read."""
    net = wire(name, len(source))
    drive(net, source)
    return net


def unused(*wirings: Wiring) -> None:
    """Say that nothing reads these bits on purpose. Lint passes over signals so named."""
    if len(spare := join(wirings)):
        alias(f"unused_{len(current.get().nets)}", spare)


def widened(net: Net, width: int) -> Net:
    """`net` zero-extended, as a signal."""
    return net if len(net) == width else alias(f"{net.label}_{width}", bits(net).padded(width))


def localparam(name: str, value: int, width: int) -> Net:
    """A constant that keeps its name in the Verilog, for processes and wiring. It is declared only if it is read.

    Raises ValueError unless `value` is an unsigned number of `width` bits.
    """
    if not 0 <= value < 1 << width:
        raise ValueError(f"{name} must be from 0 to {(1 << width) - 1} to fit {width} bits, not {value}")
    net, scope = wire(name, width), current.get()
    net.driven = "wire"
    scope.inputs.add(name)
    scope.localparams[name] = f"localparam [{width - 1}:0] {name} = {width}'d{int(value)};\n"
    return net


def localparams(prefix: str, codes: Mapping[str, int], width: int) -> Any:
    """A `localparam` named `<prefix>_<NAME>` for each of `codes`, as the attribute `NAME` of the result."""
    return SimpleNamespace(**{name: localparam(f"{prefix}_{name}", code, width) for name, code in codes.items()})
