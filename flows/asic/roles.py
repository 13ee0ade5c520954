"""The cells of a library that the flow places itself, found by what they compute rather than by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dexgen.errors import BadInput
from dexgen.flows.asic.liberty import Cell, Library

Truth = tuple[int, ...]
_BUFFER, _INVERTER = (0, 1), (1, 0)
_FULL_SUM, _FULL_CARRY = (0, 1, 1, 0, 1, 0, 0, 1), (0, 0, 0, 1, 0, 1, 1, 1)
_HALF_SUM, _HALF_CARRY = (0, 1, 1, 0), (0, 0, 0, 1)
_TWO_INPUT_GATES = (1, 1, 1, 0), (1, 0, 0, 0), (0, 0, 0, 1), (0, 1, 1, 1)


@dataclass(frozen=True)
class Match:
    """A cell, with its output pins in the order of the functions that were asked for."""

    cell: Cell
    outputs: tuple[str, ...]


class Roles:
    """Each role's smallest cell, or None where the library has none and plain logic must do."""

    def __init__(self, library: Library) -> None:
        self.library = library
        # Libraries mark tie cells and clock gates dont_use to keep the mapper off them, not the flow.
        usable = (cell for cell in library.cells.values() if not cell.dont_use or not cell.inputs or cell.gate_pins)
        self._cells = sorted(usable, key=lambda cell: (cell.area_um2, cell.name))
        self._functions = {cell.name: _functions(cell) for cell in self._cells}
        self.buffers = [match.cell for match in self._matches(_BUFFER)]
        self.full_adder = next(iter(self._matches(_FULL_SUM, _FULL_CARRY)), None)
        self.half_adder = next(iter(self._matches(_HALF_SUM, _HALF_CARRY)), None)
        self.tie_low, self.tie_high = (next(iter(self._matches((level,))), None) for level in (0, 1))

        kinds = {cell.kind for cell in self._cells}
        needs = {"buffer": self.buffers, "inverter": self._matches(_INVERTER), "flip-flop": "ff" in kinds}
        needs["NAND, NOR, AND or OR gate"] = any(map(self._matches, _TWO_INPUT_GATES))
        if missing := [what for what, found in {**needs, "latch": "latch" in kinds}.items() if not found]:
            raise BadInput(f"the library {library.name} has no {' and no '.join(missing)} that may be used")

    def clock_gate(self, scan: bool = False) -> Cell | None:
        """The smallest clock gate; for `scan`, the smallest with a test pin if any has one."""
        gates = (cell for cell in self._cells if cell.gate_pins)
        return min(gates, key=lambda cell: (scan and "test" not in cell.gate_pins, cell.dont_use), default=None)

    def _matches(self, *wanted: Truth) -> Sequence[Match]:
        return [
            Match(cell, tuple(found[truth] for truth in wanted))
            for cell, found in zip(self._cells, self._functions.values(), strict=True)
            if found.keys() >= set(wanted)
        ]

    def class_of(self, cell: Cell) -> str:
        """The row of the area report that a cell belongs to."""
        if cell.kind != "combinational":
            return {"ff": "flip-flop", "clock_gate": "clock gate"}.get(cell.kind, cell.kind)
        functions = self._functions.get(cell.name, {}).keys()
        if functions in ({_FULL_SUM, _FULL_CARRY}, {_HALF_SUM, _HALF_CARRY}):
            return "adder"
        return "buffer" if functions == {_BUFFER} else "inverter" if functions == {_INVERTER} else "logic"


def _functions(cell: Cell) -> dict[Truth, str]:
    """The output pin for each function of a small combinational cell."""
    pins = [cell.pins[name] for name in cell.outputs]
    if cell.kind != "combinational" or len(cell.inputs) > 3 or any(p.three_state or not p.function for p in pins):
        return {}
    return {tuple(map(int, cell.truth_table(pin.name))): pin.name for pin in pins}
