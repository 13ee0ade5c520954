// Written by dexgen. Nangate45's own clock gate, in place of the latch and AND gate that describe it.
module @name (input clk, input enable, output gated@test_port);
    @cell icg (.CK(clk), .E(enable), .GCK(gated)@test_pin);
endmodule
