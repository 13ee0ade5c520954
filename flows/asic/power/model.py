"""The Liberty tables applied to a netlist: what a transition of each net costs, and what each cell leaks.

Conditions are weighed as OpenSTA weighs them, so that the two can be compared: the pins of a cell
are taken to be independent, each high for its measured share of the time.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.netlist import CLOCK, FlatNetlist, Instances
from dexgen.flows.asic.liberty import Arc, Cell, Floats
from dexgen.flows.asic.liberty_syntax import truth_table, variables
from dexgen.flows.asic.power.loads import EDGES, loads_ff, slews_ns


@dataclass(frozen=True)
class Cost:
    """Energy for each transition of one pin, in every instance of one cell."""

    group: Instances
    pin: str
    cause: str
    """"internal"; "switching" for the load on an output; "port" for an input pin that a port charges."""
    energy_fj: Floats


class PowerModel:
    """Loads, slews and table lookups, done once for a netlist and then weighed by any activity."""

    def __init__(self, netlist: FlatNetlist, *, clock: str = CLOCK, wire_load: bool = False) -> None:
        self.netlist = netlist
        self.clock_nets = netlist.clock_nets(clock)
        load = loads_ff(netlist, wire_load)
        slew = slews_ns(netlist, load, self.clock_nets)
        ports = netlist.mask(netlist.inputs.values())
        worst_load = load.max(axis=0)
        self._cells = [
            _CellModel(group, worst_load, slew, ports, netlist.library.voltage_v) for group in netlist.instances
        ]

    def weigh(self, activity: Activity) -> Iterator[tuple[Instances, list[Cost], Floats]]:
        """For each library cell in use: its instances, their costs, and their leakage in nW."""
        for model in self._cells:
            chances = model.chances(activity)
            yield model.group, [*model.charging, *model.internal(activity, chances)], model.leakage_nw(chances)


class _CellModel:
    def __init__(
        self, group: Instances, load_ff: Floats, slew_ns: Floats, ports: NDArray[np.bool_], voltage_v: float
    ) -> None:
        self.group = group
        cell, pins = group.cell, group.pins
        half_v2 = voltage_v**2 / 2
        self.charging = [Cost(group, pin, "switching", load_ff[pins[pin]] * half_v2) for pin in cell.outputs]
        for pin in cell.inputs:
            if (outside := ports[pins[pin]]).any():
                self.charging.append(Cost(group, pin, "port", outside * cell.pins[pin].capacitance_ff * half_v2))

        self.arcs: dict[str, list[tuple[Arc, str, Floats]]] = defaultdict(list)
        for name in pins:
            for arc in cell.pins[name].internal_power:
                is_output = name in cell.outputs
                source = arc.related_pin if is_output and arc.related_pin in pins else name
                senses = [t.sense for t in cell.pins[name].timing if is_output and t.related_pin == source]
                inverts = senses[:1] == ["negative_unate"]
                energy = np.zeros(len(group.scopes))
                for word, edge in EDGES.items():
                    if table := arc.tables.get(f"{word}_power"):
                        load = load_ff[pins[name]] if is_output else 0.0
                        energy += table(slew_ns[edge ^ inverts, pins[source]], load) / 2
                self.arcs[name].append((arc, source, energy))

    def chances(self, activity: Activity) -> "_Chances":
        return _Chances(self.group, activity)

    def internal(self, activity: Activity, chances: "_Chances") -> Iterator[Cost]:
        cell = self.group.cell
        for name, arcs in self.arcs.items():
            if name in cell.inputs:
                energy = sum(each * chances.of(arc.when or "1") for arc, _, each in arcs)
                yield Cost(self.group, name, "internal", np.asarray(energy))
                continue
            # An output's transitions are shared among its arcs by how often each could have caused one.
            for supply in dict.fromkeys(arc.supply for arc, _, _ in arcs):
                weighted, total = np.zeros((2, len(self.group.scopes)))
                for arc, source, each in arcs:
                    if arc.supply == supply:
                        weight = activity.toggles[self.group.pins[source]] * chances.passes(name, source, arc.when)
                        weighted += weight * each
                        total += weight
                yield Cost(self.group, name, "internal", weighted / np.where(total > 0, total, 1))

    def leakage_nw(self, chances: "_Chances") -> Floats:
        """States that the library does not list leak at the cell's average."""
        cell = self.group.cell
        leakage = np.full(len(self.group.scopes), cell.leakage_nw)
        for when, value_nw in cell.leakage_by_state_nw:
            if value_nw > 0:
                leakage += chances.of(when) * (value_nw - cell.leakage_nw)
        return leakage


class _Chances:
    """The probability of conditions on a cell's pins, for each instance."""

    def __init__(self, group: Instances, activity: Activity) -> None:
        self.cell = group.cell
        self.names = _condition_names(group.cell)
        self.rows = np.ones((1, len(group.scopes)))
        for name in self.names:
            high = activity.duty[group.pins[name]] if name in group.pins else 0.5
            self.rows = np.concatenate([self.rows * (1 - high), self.rows * high])

    def of(self, condition: str) -> Floats:
        return self._sum(_table(condition, self.names))

    def passes(self, output: str, source: str, when: str | None) -> Floats | float:
        """How likely a transition of ``source`` is to reach ``output``."""
        function = self.cell.pins[output].function
        if self.cell.kind == "combinational" and function and source in variables(function):
            table = _table(function, self.names)
            return self._sum(table ^ table[np.arange(len(table)) ^ (1 << self.names.index(source))])
        return self.of(when) if when else 0.5

    def _sum(self, table: NDArray[np.bool_]) -> Floats:
        total: Floats = self.rows[table].sum(axis=0)
        return total


_table = cache(truth_table)


@cache
def _condition_names(cell: Cell) -> tuple[str, ...]:
    conditions = [when for when, _ in cell.leakage_by_state_nw]
    conditions += [arc.when for pin in cell.pins.values() for arc in pin.internal_power if arc.when]
    return tuple(dict.fromkeys(cell.inputs + variables(" ".join(conditions))))
