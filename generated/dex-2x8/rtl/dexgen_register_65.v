// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_register_65 (
    clk,
    enable,
    d,
    q
);
// q takes d on a rising edge of clk with enable high. On an ASIC the other edges never reach it.

input clk;
input enable;
input [64:0] d;
output [64:0] q;
reg [64:0] q;

wire gate_gated;

dexgen_clock_gate gate (
    .clk(clk),
    .enable(enable),
    .gated(gate_gated)
);

always @(posedge gate_gated) begin: load
    q <= d;
end

endmodule
