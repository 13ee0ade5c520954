// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_adder_9 (
    a,
    b,
    total
);
// total = a + b, wrapping.

input [8:0] a;
input [8:0] b;
output [8:0] total;
wire [8:0] total;

assign total = (a + b);

endmodule
