"""What turns an engine into an accelerator: several outputs, and a shell that runs whole layers over AXI.

    weights ------> loader ----------------------------------+
                                                             v
    activations --> transposer --> buffer --> windows --> engines --> collector --> requantizer --+
         |                                                                                        v
         +--------> front end (rescale, concatenate, upsample, add) ------------------------> packer --> results

Each folder holds one part of that diagram: `weights`, `activations`, `results` and `front_end`; `control` has the
registers and the sequencer. `hardware.py` joins them, and `links.py` has the types of the connections.

This file imports neither MyHDL nor NumPy, because `dexgen --help` reads it.
"""

from dexgen.options import Choice, Integer

OUTPUTS = Integer("outputs", 1, 1, 32, "Engines that share one activation stream.")
NO_SHELL, AXI, NPU = "none", "axi", "npu"
SHELL = Choice("shell", NO_SHELL, (NO_SHELL, AXI, NPU), "A block around the engines: axi runs layers, npu networks.")
SHELL_SETTINGS = (
    Choice("bus", "128", ("64", "128", "256", "512"), "Bits of data on the shell's AXI ports."),
    Integer("buffer_kib", 576, 1, 8192, "The shell's activation buffer."),
    Integer("front_end_kib", 16, 0, 1024, "Line buffers of the shell's front end; 0 leaves it out."),
)
