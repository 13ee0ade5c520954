"""MMA: merged multiply-add units under a tree of online adders (arXiv 2606.25562)."""

from dexgen.engines import Engine
from dexgen.options import Integer

ENGINE = Engine(
    "mma",
    "Merged multiply-add kernel processing blocks: one signed digit a clock, for FPGAs",
    (
        Integer("groups", 9, 1, 64, "Kernel taps: the MMA units of a block."),
        Integer("lanes", 32, 2, 256, "Channels of an MMA unit."),
        Integer("blocks", 1, 1, 64, "Kernel processing blocks, each on its own pixel."),
    ),
)
