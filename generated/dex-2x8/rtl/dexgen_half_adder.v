// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_half_adder (
    a,
    b,
    sum,
    carry
);
// a + b = sum + 2 * carry.

input a;
input b;
output sum;
wire sum;
output carry;
wire carry;

assign sum = (a ^ b);
assign carry = (a & b);

endmodule
