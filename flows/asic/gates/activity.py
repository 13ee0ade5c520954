"""How much each net moved."""

from dataclasses import dataclass

from dexgen.flows.asic.liberty import Floats


@dataclass(frozen=True)
class Activity:
    """Transitions of each net, and the share of ``clocks`` clock periods that it spent high."""

    clocks: float
    toggles: Floats
    duty: Floats
    coverage: float = 1.0
    """The share of the cells' pins whose activity is known."""
