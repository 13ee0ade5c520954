"""The ports, wires and instances of the module that is being written."""

from __future__ import annotations

import textwrap
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from myhdl import SignalType, modbv

from dexgen.hdl.bits import Wiring, bits, constant, join
from dexgen.ports import Port

if TYPE_CHECKING:
    from dexgen.hdl.module import Module

Net = Any
"""A MyHDL signal with a name in its module."""


class _Named(SignalType):  # type: ignore[misc]
    label: str


@dataclass
class Scope:
    nets: dict[str, Net] = field(default_factory=dict)
    ports: list[Port] = field(default_factory=list)
    children: dict[str, Module] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)

    def connect(self, wiring: Wiring, driven: bool) -> str:
        """Verilog for `wiring`, with MyHDL told that something outside its processes drives or reads it."""
        wires = bits(wiring)
        for name in wires.nets:
            net = self.nets[name]
            net._markUsed()
            if driven:
                net.driven = "wire"
            else:
                net.read = True
        return wires.verilog()


def _wrapped(line: str, indent: str = "") -> str:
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
    return wire(name, width)


def port_out(name: str, width: int = 1) -> Net:
    current.get().ports.append(Port(name, width, is_output=True))
    return wire(name, width)


def drive(sink: Wiring, source: Wiring) -> None:
    """Tie `sink` to `source`, which is as wide."""
    if len(sink) != len(source):
        raise ValueError(f"{bits(sink).verilog()} has {len(sink)} bits, but its source has {len(source)}")
    scope = current.get()
    scope.statements.append(_wrapped(f"assign {scope.connect(sink, True)} = {scope.connect(source, False)};"))


def alias(name: str, source: Wiring) -> Net:
    """`source` as a signal, which a MyHDL process can read."""
    net = wire(name, len(source))
    drive(net, source)
    return net


def unused(*wirings: Wiring) -> None:
    """Say that nothing reads these bits on purpose. Lint passes over signals so named."""
    if len(spare := join(wirings)):
        alias(f"unused_{len(current.get().nets)}", spare)


class Instance:
    """What each port of an instance is connected to, as attributes or by name."""

    def __init__(self, connections: dict[str, Wiring]) -> None:
        self._connections = connections

    def __getitem__(self, port: str) -> Net:
        return self._connections[port]

    def __getattr__(self, port: str) -> Net:
        return self[port]


def instance(name: str, child: Module, /, **connections: Wiring) -> Instance:
    """Place `child`. An input takes wiring or an int; an output left out gets a new wire, `<name>_<port>`."""
    scope = current.get()
    if strays := connections.keys() - child.ports.keys():
        raise ValueError(f"{child.name} has no port {', '.join(sorted(strays))}")
    lines = []
    for port in child.ports.values():
        if port.name not in connections:
            if not port.is_output:
                raise ValueError(f"input {port.name} of {name} ({child.name}) is not connected")
            connections[port.name] = wire(f"{name}_{port.name}", port.width)
        wiring = connections[port.name]
        wiring = constant(wiring, port.width) if isinstance(wiring, int) else wiring
        if len(wiring) != port.width:
            raise ValueError(f"{name}.{port.name} has {port.width} bits, but was given {len(wiring)}")
        lines.append(_wrapped(f".{port.name}({scope.connect(wiring, port.is_output)})", "    "))
    scope.children[child.name] = child
    scope.statements.append(f"\n{child.name} {name} (\n" + ",\n".join(lines) + "\n);")
    return Instance(connections)
