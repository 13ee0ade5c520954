"""Simulators of the emitted Verilog: a compiled player for volume, and a cocotb bench for the protocol."""
