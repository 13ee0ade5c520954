"""A hierarchy of library cells, flattened into arrays of net numbers."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.errors import BadInput
from dexgen.flows.asic.liberty import Cell, Library, read_liberty
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.platforms import Liberty, Platform
from dexgen.generated import Generated
from dexgen.ports import Port
from dexgen.support.tools import require, run_step
from dexgen.support.tools.step import Command

Nets = NDArray[np.intp]
"""Net numbers. 0 and 1 are the constants."""

CLOCK = "clk"
MAX_CELLS = 5_000_000


@dataclass(frozen=True)
class Instances:
    """Every instance of one library cell: the net on each pin, and the scope that holds it."""

    cell: Cell
    pins: dict[str, Nets]
    scopes: NDArray[np.intp]


class PlacedMacro(NamedTuple):
    """One instance of the memory macro `kind`, with the nets on each port, lowest bit first."""

    kind: str
    macro: Macro
    pins: dict[str, Nets]
    instance: str
    path: tuple[str, ...] = ()
    """Of the scope that holds it."""


Macros = Mapping[str, Macro]
"""By the name of their type."""


class Module:
    """One module of Yosys's JSON, in its own net numbers."""

    def __init__(
        self, name: str, source: dict[str, Any], modules: dict[str, Any], library: Library, macros: Macros
    ) -> None:
        self.name = name
        self.ports = {port: _bits(info["bits"]) for port, info in source["ports"].items()}
        self._wires = source["netnames"]
        self.nets = 1 + max([1, *(b for w in self._wires.values() for b in w["bits"] if isinstance(b, int))])
        self.children: list[tuple[str, str, dict[str, Nets]]] = []
        self.memories: list[PlacedMacro] = []
        self.cell_names: dict[str, list[str]] = defaultdict(list)
        rows: dict[str, list[list[int | str]]] = defaultdict(list)
        for instance, info in source["cells"].items():
            kind, connections = info["type"], info["connections"]
            if macro := macros.get(kind):
                self.memories.append(PlacedMacro(kind, macro, self._macro_pins(macro, connections), instance))
            elif cell := library.cells.get(kind):
                self.cell_names[kind].append(instance)
                pins = cell.inputs + cell.outputs
                rows[kind].append([(connections.get(pin) or [self._new_net()])[0] for pin in pins])
            elif kind in modules and "blackbox" not in modules[kind]["attributes"]:
                self.children.append((instance, kind, {port: _bits(b) for port, b in connections.items()}))
            elif kind != "$scopeinfo":
                raise BadInput(f"{instance} in module {name} is a {kind}, which {library.name} does not have")
        self.cells = {kind: np.array([_bits(row) for row in table]) for kind, table in rows.items()}

    def _macro_pins(self, macro: Macro, connections: dict[str, list[int | str]]) -> dict[str, Nets]:
        """A pin that is left open has a net of its own."""
        given = {port: connections.get(port, [])[:width] for port, width in macro.widths.items()}
        return {
            port: _bits([*bits, *(self._new_net() for _ in range(macro.widths[port] - len(bits)))])
            for port, bits in given.items()
        }

    def _new_net(self) -> int:
        self.nets += 1
        return self.nets - 1

    @cached_property
    def wires(self) -> dict[str, tuple[Nets, range | None]]:
        """Each named wire's nets from the lowest bit up, and its Verilog indices unless it is a scalar."""
        wires = {}
        for name, info in self._wires.items():
            first = info.get("offset", 0)
            indices = range(first, first + len(info["bits"]))[:: -1 if info.get("upto") else 1]
            scalar = indices == range(1) and "single_bit_vector" not in info["attributes"]
            wires[name] = (_bits(info["bits"]), None if scalar else indices)
        return wires


def _bits(bits: Iterable[int | str]) -> Nets:
    return np.array([bit if isinstance(bit, int) else bit == "1" for bit in bits], np.intp)


@dataclass(frozen=True)
class Scope:
    """One instance of a module. ``nets`` maps the module's net numbers to the flat ones."""

    path: tuple[str, ...]
    """Instance names from the top down; empty for the top."""
    lineage: tuple[str, ...]
    """Module names from the top down."""
    module: Module
    nets: Nets


class FlatNetlist:
    """The module ``top`` of a Yosys JSON document, with everything under it. Scopes are in pre-order."""

    def __init__(self, document: dict[str, Any], top: str, library: Library, macros: Macros | None = None) -> None:
        sources = document["modules"]
        if top not in sources:
            raise BadInput(f"the netlist has no module {top}")
        self.top, self.library = top, library
        self.scopes: list[Scope] = []
        self.nets, self.size = 2, 0
        modules: dict[str, Module] = {}
        links = [np.zeros((2, 0), np.intp)]

        def place(name: str, path: tuple[str, ...], lineage: tuple[str, ...]) -> Scope:
            if name not in modules:
                modules[name] = Module(name, sources[name], sources, library, macros or {})
            module = modules[name]
            nets = np.concatenate([[0, 1], np.arange(self.nets, self.nets + module.nets - 2)])
            self.nets += module.nets - 2
            self.size += sum(map(len, module.cells.values()))
            if self.size > MAX_CELLS:
                raise BadInput(f"the netlist has more than {MAX_CELLS:,} cells")
            scope = Scope(path, (*lineage, name), module, nets)
            self.scopes.append(scope)
            for instance, kind, connections in module.children:
                child = place(kind, (*path, instance), scope.lineage)
                for port, outer in connections.items():
                    inner = child.module.ports[port][: len(outer)]
                    links.append(np.stack([nets[outer[: len(inner)]], child.nets[inner]]))
            return scope

        root = place(top, (), ())
        merged = _merge(self.nets, np.concatenate(links, axis=1))
        self.nets = int(merged.max()) + 1
        for scope in self.scopes:
            scope.nets[:] = merged[scope.nets]
        ports = {name: root.nets[bits] for name, bits in root.module.ports.items()}
        self.inputs = {n: nets for n, nets in ports.items() if sources[top]["ports"][n]["direction"] == "input"}
        self.outputs = {name: nets for name, nets in ports.items() if name not in self.inputs}
        self.instances = list(self._gather())
        self.memories = [
            memory._replace(pins={port: scope.nets[nets] for port, nets in memory.pins.items()}, path=scope.path)
            for scope in self.scopes
            for memory in scope.module.memories
        ]

    def _gather(self) -> Iterator[Instances]:
        found = defaultdict(list)
        for index, scope in enumerate(self.scopes):
            for kind, rows in scope.module.cells.items():
                found[kind].append((index, scope.nets[rows]))
        for kind, parts in sorted(found.items()):
            cell = self.library.cells[kind]
            columns = np.concatenate([rows for _, rows in parts]).T.copy()
            scopes = np.concatenate([np.full(len(rows), index) for index, rows in parts])
            yield Instances(cell, dict(zip(cell.inputs + cell.outputs, columns, strict=True)), scopes)

    @property
    def ports(self) -> list[Port]:
        """The top module's ports, inputs first."""
        return [Port(name, len(nets), name in self.outputs) for name, nets in (self.inputs | self.outputs).items()]

    def mask(self, groups: Iterable[Nets]) -> NDArray[np.bool_]:
        """True for the given nets."""
        chosen = np.zeros(self.nets, np.bool_)
        for nets in groups:
            chosen[nets] = True
        return chosen

    def clock_nets(self, clock: str = CLOCK) -> NDArray[np.bool_]:
        """True for the clock and whatever it reaches through gates and clock gates."""
        if clock not in self.inputs:
            raise BadInput(f"module {self.top} has no input {clock}")
        reached, count = self.mask([self.inputs[clock]]), 0
        while count < (count := int(reached.sum())):
            for group in self.instances:
                if group.cell.kind in ("combinational", "clock_gate") and group.cell.inputs:
                    hit = np.any([reached[group.pins[pin]] for pin in group.cell.inputs], axis=0)
                    for pin in group.cell.outputs:
                        reached[group.pins[pin][hit]] = True
        return reached


def read_netlist(path: Path, top: str, liberty: Liberty, macros: Macros | None = None) -> FlatNetlist:
    """Flatten the module `top` of a netlist, in Verilog or Yosys's JSON, over one or several Liberty files.

    Raises `BadInput` if it holds anything but the library's cells and `macros`.
    """
    library = read_liberty(Platform.of(liberty).liberty)
    if path.suffix != ".json":
        source = "netlist.v.gz" if path.suffix == ".gz" else "netlist.v"
        command: Command = [require("yosys"), "-q", "-p", "proc -noopt", "-o", "netlist.json", "-f", "verilog", source]
        path = run_step("yosys-read", [command], {source: path}, ["netlist.json"]) / "netlist.json"
    try:
        return FlatNetlist(json.loads(path.read_bytes()), top, library, macros)
    except (ValueError, LookupError, TypeError) as error:
        raise BadInput(f"{path} is not a netlist in Yosys's JSON ({error!r})") from None


def read_design_netlist(
    generated: Generated, path: Path, liberty: Liberty, macros: Macros | None = None
) -> FlatNetlist:
    """As `read_netlist`, for a netlist that must have the ports of the design in `generated`."""
    netlist = read_netlist(path, generated.top, liberty, macros)
    if strays := set(netlist.ports) ^ set(generated.ports):
        raise BadInput(f"{path} and the design differ in the port {min(port.name for port in strays)}")
    return netlist


def _merge(count: int, links: Nets) -> Nets:
    """Number the sets of linked nets in the order of their lowest members."""
    lowest = np.arange(count)
    while not np.array_equal(lowest[links[0]], lowest[links[1]]):
        ends = lowest[links]
        np.minimum.at(lowest, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(lowest, lowest[lowest]):
            lowest = lowest[lowest]
    numbers: Nets = np.cumsum(lowest == np.arange(count)) - 1
    return numbers[lowest]
