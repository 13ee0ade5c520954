// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_full_adders_1 (
    a,
    b,
    c,
    sum,
    carry
);
// Independent full adders: a[i] + b[i] + c[i] = sum[i] + 2 * carry[i].

input a;
input b;
input c;
output sum;
wire sum;
output carry;
wire carry;

assign sum = ((a ^ b) ^ c);
assign carry = ((a & b) | ((a ^ b) & c));

endmodule
