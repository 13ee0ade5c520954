"""The control of each block in `dexgen.npu`, register for register, and with no data.

A unit is a record of its registers and a `step`, which is one clock. It reads the registers as they were before the
edge, so the units step in the order of their `ready` lines: consumers first. `c` is a record of `COMPUTE`.
"""
