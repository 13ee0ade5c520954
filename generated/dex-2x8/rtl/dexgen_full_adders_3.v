// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_full_adders_3 (
    a,
    b,
    c,
    sum,
    carry
);
// Independent full adders: a[i] + b[i] + c[i] = sum[i] + 2 * carry[i].

input [2:0] a;
input [2:0] b;
input [2:0] c;
output [2:0] sum;
wire [2:0] sum;
output [2:0] carry;
wire [2:0] carry;

assign sum = ((a ^ b) ^ c);
assign carry = ((a & b) | ((a ^ b) & c));

endmodule
