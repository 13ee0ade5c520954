"""Energy, itemised by module, by kind of cell and by cause."""

from __future__ import annotations

from collections import defaultdict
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

    def by(self, field: str) -> dict[str, Energy]:
        """The shares of each "module", or each "kind" of cell."""
        rows = defaultdict(list)
        for index, item in enumerate(self.items):
            rows[getattr(item, field)].append(index)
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


class Meter:
    """Turns the activity of one netlist, at one clock period, into energy."""

    def __init__(self, netlist: FlatNetlist, period_ns: float, *, clock: str = CLOCK, wire_load: bool = False) -> None:
        self.period_ns = period_ns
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

    def energy(self, activity: Activity) -> Energy:
        return self.itemise(activity)[0]

    def itemise(self, activity: Activity) -> tuple[Energy, Floats]:
        """The energy, and what one transition of each net adds to it, in joules."""
        joules = np.zeros((len(self.items), len(CAUSES)))
        price_j = np.zeros(len(activity.toggles))

        def charge(cause: str, rows: NDArray[np.intp], amounts: Floats) -> None:
            joules[:, CAUSES.index(cause)] += np.bincount(rows, amounts, len(joules))

        for group, costs, leakage_nw in self._model.weigh(activity):
            rows = self._rows[group.cell.name]
            charge("leakage", rows, leakage_nw * activity.clocks * self.period_ns * 1e-18)
            for cost in costs:
                nets, each_j = group.pins[cost.pin], cost.energy_fj * 1e-15
                np.add.at(price_j, nets, each_j)
                spent, on_clock = each_j * activity.toggles[nets], self._model.clock_nets[nets]
                charge(cost.cause, rows, spent * ~on_clock)
                charge(f"clock_{cost.cause}", rows, spent * on_clock)
        return Energy(self.items, joules), price_j
