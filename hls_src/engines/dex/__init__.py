"""DEX: a two-stage, most-significant-digit-first processing element with early exit (arXiv 2610.11748)."""

from dexgen.engines import POLICIES, Engine
from dexgen.options import Integer

ENGINE = Engine(
    "dex",
    "DEX processing element: one signed digit a clock, with early exit",
    (
        Integer("groups", 64, 1, 128, "Groups of lanes."),
        Integer("lanes", 64, 2, 256, "Lanes in a group."),
        POLICIES,
    ),
)
