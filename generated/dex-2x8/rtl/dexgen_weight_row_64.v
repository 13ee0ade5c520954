// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_weight_row_64 (
    clk,
    enable,
    d,
    q
);
// q takes d on a rising edge of clk with enable high. d must come from a write latch.

input clk;
input enable;
input [63:0] d;
output [63:0] q;
reg [63:0] q;

wire gate_gated;

dexgen_clock_gate gate (
    .clk(clk),
    .enable(enable),
    .gated(gate_gated)
);

always @(d, gate_gated) begin: hold
    if (gate_gated) begin
        q <= d;
    end
end

endmodule
