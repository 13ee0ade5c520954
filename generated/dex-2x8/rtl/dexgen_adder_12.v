// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_adder_12 (
    a,
    b,
    total
);
// total = a + b, wrapping.

input [11:0] a;
input [11:0] b;
output [11:0] total;
wire [11:0] total;

assign total = (a + b);

endmodule
