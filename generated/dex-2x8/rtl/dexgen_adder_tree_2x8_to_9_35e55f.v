// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_adder_tree_2x8_to_9_35e55f (
    column_0,
    column_1,
    column_2,
    column_3,
    column_4,
    column_5,
    column_6,
    column_7,
    total
);
// total = the sum over j of 2**j times the number of ones in column_j, wrapping at its width.

input [1:0] column_0;
input [1:0] column_1;
input [1:0] column_2;
input [1:0] column_3;
input [1:0] column_4;
input [1:0] column_5;
input [1:0] column_6;
input [1:0] column_7;
output [8:0] total;
wire [8:0] total;

dexgen_adder_9 last (
    .a({1'h0, column_7[0], column_6[0], column_5[0], column_4[0], column_3[0], column_2[0], column_1[0],
        column_0[0]}),
    .b({1'h0, column_7[1], column_6[1], column_5[1], column_4[1], column_3[1], column_2[1], column_1[1],
        column_0[1]}),
    .total(total)
);
endmodule
