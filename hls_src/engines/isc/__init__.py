"""`isc`: a layer of integral stochastic neurons (arXiv 1509.08972). Its results are estimates."""

from dexgen.engines import Engine
from dexgen.options import Choice, Integer, Subset

SOURCES = ("sobol", "lfsr")
MAX_RANGE = 8
MAX_LENGTH = 2048

ENGINE = Engine(
    "isc",
    "Integral stochastic computing: sigmoid neurons on short random streams",
    (
        Integer("groups", 10, 1, 1024, "Neurons side by side."),
        Integer("lanes", 784, 1, 4096, "Inputs of a neuron."),
        Subset("policies", ("skip",), ("skip",), "skip, which ends a stream once a neuron leads by a margin, or none."),
        Integer("range", 4, 1, MAX_RANGE, "m: a weight's stream holds integers from -m to m."),
        Integer("length", 8, 1, MAX_LENGTH, "Clocks in a stochastic stream."),
        Choice("source", "sobol", SOURCES, "The streams' random numbers: low-discrepancy, or 11-bit LFSRs."),
        Integer("source_seed", 0, 0, 2**32 - 1, "Chooses the constants that the random sources start from."),
    ),
)
