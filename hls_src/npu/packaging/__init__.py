"""What an integrator needs beside the NPU's Verilog. All of it is made from the definitions."""
