"""Proofs with Yosys and ABC: that a netlist equals its RTL, and that the RTL keeps its promises."""

PROOF_SECONDS = 600
"""How long one proof may take, unless the user says otherwise."""
