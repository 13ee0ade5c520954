"""Buffer trees for nets with more load than their driver should take, across module boundaries too.

ABC sees neither adder cells nor other modules, so this works on the mapped netlist, children first: each
module's input ports then stand for the load behind them. Clock nets are left to clock-tree synthesis.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dexgen.flows.asic.liberty import Cell
from dexgen.flows.asic.macros import Macro
from dexgen.flows.asic.mapping import Modules
from dexgen.flows.asic.roles import Roles

MAX_FANOUT = 32
_SHARE_OF_LIMIT = 1 / 3  # Of a pin's max_capacitance, which keeps edges near 50 ps in Nangate45.
_USUAL_FANOUT = 20
_MOST_COPIES = 3
_TREE_STRENGTH = 4  # The largest buffer of a tree, in multiples of the smallest.


@dataclass(frozen=True)
class _Sink:
    """Bit `index` of a cell's `connection`, and the pins that it stands for."""

    capacitance_ff: float
    pins: int
    is_clock: bool
    connection: list[Any] = field(default_factory=list)
    index: int = 0


class _Bufferer:
    def __init__(self, roles: Roles) -> None:
        self.library = roles.library
        weakest = roles.buffers[0]
        self.usual_ff = _USUAL_FANOUT * weakest.pins[weakest.inputs[0]].capacitance_ff  # If the library sets no limits.
        self.usual_ff = self.strength(weakest, weakest.outputs[0])
        self.buffers = [(self.strength(cell, cell.outputs[0]), cell) for cell in roles.buffers]
        self.most_ff = max(ff for ff, _ in self.buffers if ff <= 1.1 * _TREE_STRENGTH * self.usual_ff)
        wire = self.library.wire_load
        self.wire_ff = [float(wire(pins)) if wire else 0.0 for pins in range(MAX_FANOUT + 1)]
        self.port_loads: dict[str, dict[str, list[_Sink]]] = {}

    def strength(self, cell: Cell, output: str) -> float:
        limit = cell.pins[output].max_capacitance_ff
        return limit * _SHARE_OF_LIMIT if math.isfinite(limit) else self.usual_ff

    def load(self, sinks: list[_Sink]) -> float:
        pins = sum(sink.pins for sink in sinks)
        return math.inf if pins > MAX_FANOUT else sum(sink.capacitance_ff for sink in sinks) + self.wire_ff[pins]

    def buffer_module(self, name: str, module: dict[str, Any]) -> None:
        sinks: dict[int, list[_Sink]] = defaultdict(list)
        strengths: dict[int, float] = {}
        clocks: set[int] = set()
        for placed in module["cells"].values():
            cell = self.library.cells.get(placed["type"])
            for port, connection in placed["connections"].items():
                for i, net in enumerate(connection):
                    if placed["port_directions"][port] == "output":
                        strengths[net] = self.strength(cell, port) if cell else self.usual_ff
                        continue
                    if cell:
                        load = _Sink(cell.pins[port].capacitance_ff, 1, cell.pins[port].is_clock)
                    else:
                        load = self.port_loads[placed["type"]][port][i]
                    if load.is_clock:
                        clocks.add(net)
                    elif load.pins:
                        sinks[net].append(_Sink(load.capacitance_ff, load.pins, False, connection, i))

        every_net = (net for wire in module["netnames"].values() for net in wire["bits"] if isinstance(net, int))
        fresh = itertools.count(max(every_net) + 1)
        outputs = self.output_bits(module)
        for net, copies in outputs.items():
            # A parent takes each output bit for a net of its own, so many copies of one need a buffer each.
            if len(copies) > _MOST_COPIES:
                sinks[net] += [self.insert(module, net, next(fresh), [copy]) for copy in copies]
        for port, declared in module["ports"].items():
            module["netnames"][port]["bits"] = declared["bits"]
        for net in sinks:
            # A net that also leaves the module keeps half its driver for what is outside.
            strength = strengths.get(net, self.usual_ff) / (2 if net in outputs else 1)
            while net not in clocks and self.load(sinks[net]) > strength and len(sinks[net]) > 1:
                sinks[net] = [self.insert(module, net, next(fresh), part) for part in self.split(sinks[net])]

        self.port_loads[name] = {
            port: [
                _Sink(sum(s.capacitance_ff for s in sinks[net]), sum(s.pins for s in sinks[net]), net in clocks)
                for net in declared["bits"]
            ]
            for port, declared in module["ports"].items()
        }

    def output_bits(self, module: dict[str, Any]) -> dict[int, list[_Sink]]:
        """For each net that leaves the module, the port bits that carry it."""
        found: dict[int, list[_Sink]] = defaultdict(list)
        for port in (port for port in module["ports"].values() if port["direction"] == "output"):
            for i, net in enumerate(port["bits"]):
                found[net].append(_Sink(0.0, 1, False, port["bits"], i))
        return found

    def split(self, sinks: list[_Sink]) -> list[list[_Sink]]:
        """The fewest even runs of neighbouring sinks that one buffer each can drive."""
        count = math.ceil(sum(sink.pins for sink in sinks) / MAX_FANOUT)
        while True:
            parts = [sinks[len(sinks) * i // count : len(sinks) * (i + 1) // count] for i in range(count)]
            if count == len(sinks) or all(self.load(part) <= self.most_ff for part in parts):
                return parts
            count += 1

    def insert(self, module: dict[str, Any], net: int, buffered: int, sinks: list[_Sink]) -> _Sink:
        """Put a buffer from `net` to `sinks`, and return its input."""
        load = min(self.load(sinks), self.most_ff)
        cell = next(cell for strength, cell in self.buffers if strength >= load)
        (source,), (output,), connection = cell.inputs, cell.outputs, [net]
        for sink in sinks:
            sink.connection[sink.index] = buffered
        module["cells"][f"fanout_buffer_{buffered}"] = {
            "type": cell.name,
            "port_directions": {source: "input", output: "output"},
            "connections": {source: connection, output: [buffered]},
        }
        module["netnames"][f"fanout_net_{buffered}"] = {"bits": [buffered]}
        return _Sink(cell.pins[source].capacitance_ff, 1, False, connection)


def add_buffers(modules: Modules, roles: Roles, macros: Iterable[Macro] = ()) -> None:
    """Buffer `modules` in place, so that no data net has more than `MAX_FANOUT` pins."""
    bufferer = _Bufferer(roles)
    for macro in macros:
        clocks = {macro.pins.get(role) for role in ("clock", "read_clock")}
        bufferer.port_loads[macro.name] = {
            port: [_Sink(macro.capacitances_ff[port], 1, port in clocks)] * bits for port, bits in macro.widths.items()
        }
    for name, module in modules.items():
        bufferer.buffer_module(name, module)
