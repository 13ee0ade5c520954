"""A finished module, and the target that modules are described for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from dexgen.hdl.signatures import Signature
from dexgen.memories import Memory
from dexgen.ports import Port

Target = Literal["asic", "fpga"]

_target: ContextVar[Target] = ContextVar("target", default="asic")
_scan: ContextVar[bool] = ContextVar("scan", default=False)


def target() -> Target:
    """What the modules now being described are for. Only leaf blocks should ask."""
    return _target.get()


@contextmanager
def targeting(chosen: Target) -> Iterator[None]:
    token = _target.set(chosen)
    try:
        yield
    finally:
        _target.reset(token)


def scan() -> bool:
    """Whether the clock gates now being described have a test enable. Only leaf blocks should ask."""
    return _scan.get()


@contextmanager
def scanning(chosen: bool) -> Iterator[None]:
    token = _scan.set(chosen)
    try:
        yield
    finally:
        _scan.reset(token)


@dataclass(frozen=True)
class PortGroup:
    """The ports of a module that make one bundle. It is an output if the module is the connection's source."""

    signature: Signature
    prefix: str
    is_output: bool

    @property
    def ports(self) -> dict[str, str]:
        """The name of each member's port."""
        return {member.name: self.prefix + member.name for member in self.signature.members}


@dataclass(frozen=True, eq=False)
class Module:
    """One Verilog module, with the modules that it places. `ports` has every port, those of `bundles` too."""

    name: str
    ports: Mapping[str, Port]
    verilog: str
    children: tuple[Module, ...]
    bundles: Mapping[str, PortGroup] = field(default_factory=dict)
    flatten: bool = False
    memory: Memory | None = None

    def hierarchy(self) -> dict[str, Module]:
        """This module and all below it by name, each after its children."""
        found: dict[str, Module] = {}
        for part in [*(m for child in self.children for m in child.hierarchy().values()), self]:
            if found.setdefault(part.name, part).verilog != part.verilog:
                raise ValueError(f"two different modules are both named {part.name}")
        return found

    def with_body(self, body: str) -> str:
        """Verilog for a module of this name and these ports, with `body` in place of its own."""
        ports = (f"{'output' if p.is_output else 'input'} [{p.width - 1}:0] {p.name}" for p in self.ports.values())
        return f"module {self.name} ({', '.join(ports)});\n{body}\nendmodule\n"

    def sources(self) -> dict[str, str]:
        """The Verilog of the whole hierarchy, by file name."""
        return {f"{name}.v": part.verilog for name, part in self.hierarchy().items()}
