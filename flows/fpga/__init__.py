"""The FPGA flow: Yosys and nextpnr to resources, a clock rate and a bitstream."""
