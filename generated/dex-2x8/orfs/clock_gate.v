// Written by dexgen. Nangate45's own clock gate, in place of the latch and AND gate that describe it.
module dexgen_clock_gate (input clk, input enable, output gated);
    CLKGATE_X1 icg (.CK(clk), .E(enable), .GCK(gated));
endmodule
