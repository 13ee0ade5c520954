"""The integral stochastic engine takes float perceptrons, and passes bit streams from layer to layer."""

from dexgen.flows.network.stochastic.margins import calibrate
from dexgen.flows.network.stochastic.running import infer

__all__ = ["calibrate", "infer"]
