"""The capacitance and transition time of every net, which index the Liberty tables."""

import numpy as np
from numpy.typing import NDArray

from dexgen.errors import BadInput
from dexgen.flows.asic.gates.netlist import FlatNetlist
from dexgen.flows.asic.liberty import Arc, Floats

RISE, FALL = 0, 1
EDGES = {"rise": RISE, "fall": FALL}
_SETTLED_NS = 1e-4
_MAX_PASSES = 100


def loads_ff(netlist: FlatNetlist, wire_load: bool) -> Floats:
    """Rising and falling load, (2, nets): the pins on the net and, if asked, the library's wire load."""
    load = np.zeros((2, netlist.nets))
    fanout = netlist.mask(netlist.outputs.values()).astype(np.float64)
    for group in netlist.instances:
        for name in group.cell.inputs:
            pin, count = group.cell.pins[name], np.bincount(group.pins[name], minlength=netlist.nets)
            load += np.outer([pin.rise_capacitance_ff, pin.fall_capacitance_ff], count)
            fanout += count
    if wire_load:
        if netlist.library.wire_load is None:
            raise BadInput(f"the library {netlist.library.name} has no default wire-load model")
        load += netlist.library.wire_load(fanout)
    return load


def slews_ns(netlist: FlatNetlist, load_ff: Floats, ideal: NDArray[np.bool_]) -> Floats:
    """The slowest rising and falling transition, (2, nets). Ports and ``ideal`` nets switch at once.

    A cell passes on only a fraction of its input's slew, so repeating the lookup wherever an input
    moved settles in a few passes, latch loops included.
    """
    slew = np.zeros((2, netlist.nets))
    moved = np.ones(netlist.nets, np.bool_)
    for _ in range(_MAX_PASSES):
        before = slew.copy()
        for group in netlist.instances:
            if not group.cell.inputs:
                continue
            stale = np.any([moved[group.pins[pin]] for pin in group.cell.inputs], axis=0)
            for output in group.cell.outputs:
                rows = np.flatnonzero(stale & ~ideal[group.pins[output]])
                if len(rows):
                    nets = group.pins[output][rows]
                    inputs = {name: slew[:, pin[rows]] for name, pin in group.pins.items()}
                    slew[:, nets] = _slowest(group.cell.pins[output].timing, inputs, load_ff[:, nets])
        moved = np.abs(slew - before).max(axis=0) > _SETTLED_NS
        if not moved.any():
            break
    return slew


def _slowest(arcs: list[Arc], input_slews: dict[str, Floats], load_ff: Floats) -> Floats:
    worst = np.zeros_like(load_ff)
    for arc in arcs:
        for word, edge in EDGES.items():
            if table := arc.tables.get(f"{word}_transition"):
                cause = input_slews[arc.related_pin]
                by_sense = {"positive_unate": cause[edge], "negative_unate": cause[1 - edge]}
                slew = by_sense[arc.sense] if arc.sense in by_sense else cause.max(axis=0)
                worst[edge] = np.maximum(worst[edge], table(slew, load_ff[edge]))
    return worst
