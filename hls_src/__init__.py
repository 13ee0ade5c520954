"""What the hardware is: design parameters, MyHDL blocks and engines, and Verilog emission."""

__version__ = "0.1.0"
