"""Energy, itemised by module, by kind of cell and by cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.netlist import CLOCK, FlatNetlist
from dexgen.flows.asic.liberty import Floats
from dexgen.flows.asic.power.model import PowerModel

CAUSES = ("switching", "port", "internal", "clock_switching", "clock_port", "clock_internal", "leakage")
"""As in ``Cost``, apart for the pins on clock nets."""
LEAKAGE = CAUSES.index("leakage")
PARTS = {
    "switching_j": ("switching", "port"),
    "internal_j": ("internal",),
    "clock_j": ("clock_switching", "clock_port", "clock_internal"),
    "leakage_j": ("leakage",),
}


@dataclass(frozen=True)
class Item:
    """The cells of one kind that a module holds itself, over all instances of that module."""

    module: str
    """Module names from the top down, joined by "/"."""
    kind: str


@dataclass(frozen=True)
class Energy:
    """``joules`` is (items, CAUSES)."""

    items: tuple[Item, ...]
    joules: Floats

    def __add__(self, other: Energy) -> Energy:
        return Energy(self.items, self.joules + other.joules)

    def __mul__(self, factor: float) -> Energy:
        return Energy(self.items, self.joules * factor)

    def of(self, *causes: str) -> float:
        return float(self.joules[:, [CAUSES.index(cause) for cause in causes]].sum())

    @property
    def energy_j(self) -> float:
        return self.dynamic_j + self.leakage_j

    @property
    def dynamic_j(self) -> float:
        return self.of(*CAUSES[:LEAKAGE])

    @property
    def leakage_j(self) -> float:
        return self.of("leakage")

    def by(self, field: str | Callable[[Item], str]) -> dict[str, Energy]:
        """The shares of each "module", each "kind" of cell, or each name that a function gives the items."""
        rows = defaultdict(list)
        for index, item in enumerate(self.items):
            rows[field(item) if callable(field) else getattr(item, field)].append(index)
        return {key: Energy(tuple(self.items[i] for i in own), self.joules[own]) for key, own in rows.items()}

    def as_opensta(self, seconds: float) -> dict[str, float]:
        """The columns of OpenSTA's ``report_power``, which leaves out the pins that ports charge."""
        return {
            "internal_w": self.of("internal", "clock_internal") / seconds,
            "switching_w": self.of("switching", "clock_switching") / seconds,
            "leakage_w": self.leakage_j / seconds,
        }

    def as_dict(self) -> dict[str, float]:
        parts = {part: self.of(*causes) for part, causes in PARTS.items()}
        return {"energy_j": self.energy_j, "dynamic_j": self.dynamic_j, **parts}


@dataclass(frozen=True)
class Tariff:
    """A transition of `nets[i]` adds `each_j[i]` to entry `entries[i]` of an `Energy`'s flattened joules."""

    items: tuple[Item, ...]
    entries: NDArray[np.intp]
    nets: NDArray[np.intp]
    each_j: Floats
    leakage_j: Floats
    """Of each item, in one clock."""

    def energy(self, toggles: Floats, clocks: float) -> Energy:
        spent = np.bincount(self.entries, self.each_j * toggles[self.nets], len(self.items) * len(CAUSES))
        joules = spent.astype(np.float64).reshape(-1, len(CAUSES))
        joules[:, LEAKAGE] = self.leakage_j * clocks
        return Energy(self.items, joules)

    def price_j(self, nets: int) -> Floats:
        """What one transition of each of the netlist's `nets` costs in all."""
        return np.asarray(np.bincount(self.nets, self.each_j, nets), np.float64)


class Meter:
    """Turns the activity of one netlist, at one clock period, into energy."""

    def __init__(self, netlist: FlatNetlist, period_ns: float, *, clock: str = CLOCK, wire_load: bool = False) -> None:
        self.period_ns, self.wire_load = period_ns, wire_load
        self._model = PowerModel(netlist, clock=clock, wire_load=wire_load)
        modules = ["/".join(scope.lineage) for scope in netlist.scopes]
        held = {
            group.cell.name: {scope: Item(modules[scope], group.cell.kind) for scope in set(group.scopes.tolist())}
            for group in netlist.instances
        }
        self.items = tuple(
            sorted({item for items in held.values() for item in items.values()}, key=lambda i: (i.module, i.kind))
        )
        row_of = {item: row for row, item in enumerate(self.items)}
        self._rows = {}
        for group in netlist.instances:
            rows = np.zeros(len(modules), np.intp)
            rows[list(held[group.cell.name])] = [row_of[item] for item in held[group.cell.name].values()]
            self._rows[group.cell.name] = rows[group.scopes]

    def nothing(self) -> Energy:
        return Energy(self.items, np.zeros((len(self.items), len(CAUSES))))

    def energy(self, activity: Activity) -> Energy:
        return self.tariff(activity).energy(activity.toggles, activity.clocks)

    def tariff(self, activity: Activity) -> Tariff:
        """The prices that hold while the nets are as often high as in `activity`."""
        leakage_j, charges = np.zeros(len(self.items)), []
        for group, costs, leakage_nw in self._model.weigh(activity):
            rows = self._rows[group.cell.name]
            leakage_j += np.bincount(rows, leakage_nw * self.period_ns * 1e-18, len(self.items))
            for cost in costs:
                nets, plain, clocked = group.pins[cost.pin], *map(CAUSES.index, (cost.cause, f"clock_{cost.cause}"))
                entries = rows * len(CAUSES) + np.where(self._model.clock_nets[nets], clocked, plain)
                charges.append((entries, nets, np.broadcast_to(cost.energy_fj * 1e-15, nets.shape)))
        entries, nets, each_j = map(np.concatenate, zip(*charges, strict=True))
        return Tariff(self.items, entries, nets, each_j, leakage_j)
