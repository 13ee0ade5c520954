// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_write_latch_64 (
    clk,
    enable,
    d,
    q
);
// The master latch that many weight rows share: open while clk is low and enable is high.
//
// With a row's own latch it makes an edge-triggered register, at about 60 % of the area of flip-flops.
// enable must settle before clk falls. On an FPGA it is a wire, and the rows are registers.

input clk;
input enable;
input [63:0] d;
output [63:0] q;
reg [63:0] q;

always @(clk, d, enable) begin: hold
    if ((enable && (!clk))) begin
        q <= d;
    end
end

endmodule
