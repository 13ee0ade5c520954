// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_adder_tree_9x8_to_12_d7acbb (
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

input [8:0] column_0;
input [8:0] column_1;
input [8:0] column_2;
input [8:0] column_3;
input [8:0] column_4;
input [7:0] column_5;
input [7:0] column_6;
input [7:0] column_7;
output [11:0] total;
wire [11:0] total;

wire column_0_row_0_sum;
wire column_0_row_0_carry;
wire [1:0] column_0_row_1_sum;
wire [1:0] column_0_row_1_carry;
wire column_0_row_2_sum;
wire column_0_row_2_carry;
wire column_1_row_0_sum;
wire column_1_row_0_carry;
wire [1:0] column_1_row_1_sum;
wire [1:0] column_1_row_1_carry;
wire column_1_row_2_sum;
wire column_1_row_2_carry;
wire column_1_row_3_sum;
wire column_1_row_3_carry;
wire column_1_row_4_sum;
wire column_1_row_4_carry;
wire column_2_row_0_sum;
wire column_2_row_0_carry;
wire [1:0] column_2_row_1_sum;
wire [1:0] column_2_row_1_carry;
wire column_2_row_2_sum;
wire column_2_row_2_carry;
wire column_2_row_3_sum;
wire column_2_row_3_carry;
wire column_2_row_4_sum;
wire column_2_row_4_carry;
wire column_2_row_5_sum;
wire column_2_row_5_carry;
wire [2:0] column_3_row_0_sum;
wire [2:0] column_3_row_0_carry;
wire [1:0] column_3_row_1_sum;
wire [1:0] column_3_row_1_carry;
wire column_3_row_2_sum;
wire column_3_row_2_carry;
wire column_3_row_3_sum;
wire column_3_row_3_carry;
wire [2:0] column_4_row_0_sum;
wire [2:0] column_4_row_0_carry;
wire [1:0] column_4_row_1_sum;
wire [1:0] column_4_row_1_carry;
wire column_4_row_2_sum;
wire column_4_row_2_carry;
wire column_4_row_3_sum;
wire column_4_row_3_carry;
wire column_5_row_0_sum;
wire column_5_row_0_carry;
wire [1:0] column_5_row_1_sum;
wire [1:0] column_5_row_1_carry;
wire [1:0] column_5_row_2_sum;
wire [1:0] column_5_row_2_carry;
wire column_5_row_3_sum;
wire column_5_row_3_carry;
wire column_5_row_4_sum;
wire column_5_row_4_carry;
wire column_6_row_0_sum;
wire column_6_row_0_carry;
wire [1:0] column_6_row_1_sum;
wire [1:0] column_6_row_1_carry;
wire [1:0] column_6_row_2_sum;
wire [1:0] column_6_row_2_carry;
wire column_6_row_3_sum;
wire column_6_row_3_carry;
wire column_6_row_4_sum;
wire column_6_row_4_carry;
wire column_7_row_0_sum;
wire column_7_row_0_carry;
wire [1:0] column_7_row_1_sum;
wire [1:0] column_7_row_1_carry;
wire [1:0] column_7_row_2_sum;
wire [1:0] column_7_row_2_carry;
wire column_7_row_3_sum;
wire column_7_row_3_carry;
wire column_7_row_4_sum;
wire column_7_row_4_carry;
wire column_8_row_0_sum;
wire column_8_row_0_carry;
wire column_8_row_1_sum;
wire column_8_row_1_carry;
wire column_8_row_2_sum;
wire column_8_row_2_carry;
wire column_9_row_0_sum;
wire column_9_row_0_carry;

dexgen_half_adder column_0_row_0 (
    .a(column_0[0]),
    .b(column_0[1]),
    .sum(column_0_row_0_sum),
    .carry(column_0_row_0_carry)
);

dexgen_full_adders_2 column_0_row_1 (
    .a(column_0[3:2]),
    .b(column_0[5:4]),
    .c(column_0[7:6]),
    .sum(column_0_row_1_sum),
    .carry(column_0_row_1_carry)
);

dexgen_full_adders_1 column_0_row_2 (
    .a(column_0[8]),
    .b(column_0_row_0_sum),
    .c(column_0_row_1_sum[0]),
    .sum(column_0_row_2_sum),
    .carry(column_0_row_2_carry)
);

dexgen_half_adder column_1_row_0 (
    .a(column_1[0]),
    .b(column_1[1]),
    .sum(column_1_row_0_sum),
    .carry(column_1_row_0_carry)
);

dexgen_full_adders_2 column_1_row_1 (
    .a(column_1[3:2]),
    .b(column_1[5:4]),
    .c(column_1[7:6]),
    .sum(column_1_row_1_sum),
    .carry(column_1_row_1_carry)
);

dexgen_full_adders_1 column_1_row_2 (
    .a(column_1[8]),
    .b(column_0_row_0_carry),
    .c(column_1_row_0_sum),
    .sum(column_1_row_2_sum),
    .carry(column_1_row_2_carry)
);

dexgen_full_adders_1 column_1_row_3 (
    .a(column_0_row_1_carry[0]),
    .b(column_0_row_1_carry[1]),
    .c(column_1_row_1_sum[0]),
    .sum(column_1_row_3_sum),
    .carry(column_1_row_3_carry)
);

dexgen_full_adders_1 column_1_row_4 (
    .a(column_1_row_1_sum[1]),
    .b(column_1_row_2_sum),
    .c(column_0_row_2_carry),
    .sum(column_1_row_4_sum),
    .carry(column_1_row_4_carry)
);

dexgen_half_adder column_2_row_0 (
    .a(column_2[0]),
    .b(column_2[1]),
    .sum(column_2_row_0_sum),
    .carry(column_2_row_0_carry)
);

dexgen_full_adders_2 column_2_row_1 (
    .a(column_2[3:2]),
    .b(column_2[5:4]),
    .c(column_2[7:6]),
    .sum(column_2_row_1_sum),
    .carry(column_2_row_1_carry)
);

dexgen_full_adders_1 column_2_row_2 (
    .a(column_2[8]),
    .b(column_1_row_0_carry),
    .c(column_2_row_0_sum),
    .sum(column_2_row_2_sum),
    .carry(column_2_row_2_carry)
);

dexgen_full_adders_1 column_2_row_3 (
    .a(column_1_row_1_carry[0]),
    .b(column_1_row_1_carry[1]),
    .c(column_2_row_1_sum[0]),
    .sum(column_2_row_3_sum),
    .carry(column_2_row_3_carry)
);

dexgen_full_adders_1 column_2_row_4 (
    .a(column_2_row_1_sum[1]),
    .b(column_1_row_2_carry),
    .c(column_2_row_2_sum),
    .sum(column_2_row_4_sum),
    .carry(column_2_row_4_carry)
);

dexgen_full_adders_1 column_2_row_5 (
    .a(column_1_row_3_carry),
    .b(column_2_row_3_sum),
    .c(column_1_row_4_carry),
    .sum(column_2_row_5_sum),
    .carry(column_2_row_5_carry)
);

dexgen_full_adders_3 column_3_row_0 (
    .a(column_3[2:0]),
    .b(column_3[5:3]),
    .c(column_3[8:6]),
    .sum(column_3_row_0_sum),
    .carry(column_3_row_0_carry)
);

dexgen_full_adders_2 column_3_row_1 (
    .a({column_2_row_1_carry[0], column_2_row_0_carry}),
    .b({column_3_row_0_sum[0], column_2_row_1_carry[1]}),
    .c(column_3_row_0_sum[2:1]),
    .sum(column_3_row_1_sum),
    .carry(column_3_row_1_carry)
);

dexgen_full_adders_1 column_3_row_2 (
    .a(column_2_row_2_carry),
    .b(column_2_row_3_carry),
    .c(column_3_row_1_sum[0]),
    .sum(column_3_row_2_sum),
    .carry(column_3_row_2_carry)
);

dexgen_full_adders_1 column_3_row_3 (
    .a(column_3_row_1_sum[1]),
    .b(column_2_row_4_carry),
    .c(column_3_row_2_sum),
    .sum(column_3_row_3_sum),
    .carry(column_3_row_3_carry)
);

dexgen_full_adders_3 column_4_row_0 (
    .a(column_4[2:0]),
    .b(column_4[5:3]),
    .c(column_4[8:6]),
    .sum(column_4_row_0_sum),
    .carry(column_4_row_0_carry)
);

dexgen_full_adders_2 column_4_row_1 (
    .a(column_3_row_0_carry[1:0]),
    .b({column_4_row_0_sum[0], column_3_row_0_carry[2]}),
    .c(column_4_row_0_sum[2:1]),
    .sum(column_4_row_1_sum),
    .carry(column_4_row_1_carry)
);

dexgen_full_adders_1 column_4_row_2 (
    .a(column_3_row_1_carry[0]),
    .b(column_3_row_1_carry[1]),
    .c(column_4_row_1_sum[0]),
    .sum(column_4_row_2_sum),
    .carry(column_4_row_2_carry)
);

dexgen_full_adders_1 column_4_row_3 (
    .a(column_4_row_1_sum[1]),
    .b(column_3_row_2_carry),
    .c(column_4_row_2_sum),
    .sum(column_4_row_3_sum),
    .carry(column_4_row_3_carry)
);

dexgen_half_adder column_5_row_0 (
    .a(column_5[0]),
    .b(column_5[1]),
    .sum(column_5_row_0_sum),
    .carry(column_5_row_0_carry)
);

dexgen_full_adders_2 column_5_row_1 (
    .a(column_5[3:2]),
    .b(column_5[5:4]),
    .c(column_5[7:6]),
    .sum(column_5_row_1_sum),
    .carry(column_5_row_1_carry)
);

dexgen_full_adders_2 column_5_row_2 (
    .a({column_4_row_0_carry[0], column_5_row_0_sum}),
    .b(column_4_row_0_carry[2:1]),
    .c(column_5_row_1_sum),
    .sum(column_5_row_2_sum),
    .carry(column_5_row_2_carry)
);

dexgen_full_adders_1 column_5_row_3 (
    .a(column_4_row_1_carry[0]),
    .b(column_4_row_1_carry[1]),
    .c(column_5_row_2_sum[0]),
    .sum(column_5_row_3_sum),
    .carry(column_5_row_3_carry)
);

dexgen_full_adders_1 column_5_row_4 (
    .a(column_5_row_2_sum[1]),
    .b(column_4_row_2_carry),
    .c(column_5_row_3_sum),
    .sum(column_5_row_4_sum),
    .carry(column_5_row_4_carry)
);

dexgen_half_adder column_6_row_0 (
    .a(column_6[0]),
    .b(column_6[1]),
    .sum(column_6_row_0_sum),
    .carry(column_6_row_0_carry)
);

dexgen_full_adders_2 column_6_row_1 (
    .a(column_6[3:2]),
    .b(column_6[5:4]),
    .c(column_6[7:6]),
    .sum(column_6_row_1_sum),
    .carry(column_6_row_1_carry)
);

dexgen_full_adders_2 column_6_row_2 (
    .a({column_6_row_0_sum, column_5_row_0_carry}),
    .b(column_5_row_1_carry),
    .c(column_6_row_1_sum),
    .sum(column_6_row_2_sum),
    .carry(column_6_row_2_carry)
);

dexgen_full_adders_1 column_6_row_3 (
    .a(column_5_row_2_carry[0]),
    .b(column_5_row_2_carry[1]),
    .c(column_6_row_2_sum[0]),
    .sum(column_6_row_3_sum),
    .carry(column_6_row_3_carry)
);

dexgen_full_adders_1 column_6_row_4 (
    .a(column_6_row_2_sum[1]),
    .b(column_5_row_3_carry),
    .c(column_6_row_3_sum),
    .sum(column_6_row_4_sum),
    .carry(column_6_row_4_carry)
);

dexgen_half_adder column_7_row_0 (
    .a(column_7[0]),
    .b(column_7[1]),
    .sum(column_7_row_0_sum),
    .carry(column_7_row_0_carry)
);

dexgen_full_adders_2 column_7_row_1 (
    .a(column_7[3:2]),
    .b(column_7[5:4]),
    .c(column_7[7:6]),
    .sum(column_7_row_1_sum),
    .carry(column_7_row_1_carry)
);

dexgen_full_adders_2 column_7_row_2 (
    .a({column_7_row_0_sum, column_6_row_0_carry}),
    .b(column_6_row_1_carry),
    .c(column_7_row_1_sum),
    .sum(column_7_row_2_sum),
    .carry(column_7_row_2_carry)
);

dexgen_full_adders_1 column_7_row_3 (
    .a(column_6_row_2_carry[0]),
    .b(column_6_row_2_carry[1]),
    .c(column_7_row_2_sum[0]),
    .sum(column_7_row_3_sum),
    .carry(column_7_row_3_carry)
);

dexgen_full_adders_1 column_7_row_4 (
    .a(column_7_row_2_sum[1]),
    .b(column_6_row_3_carry),
    .c(column_7_row_3_sum),
    .sum(column_7_row_4_sum),
    .carry(column_7_row_4_carry)
);

dexgen_half_adder column_8_row_0 (
    .a(column_7_row_0_carry),
    .b(column_7_row_1_carry[0]),
    .sum(column_8_row_0_sum),
    .carry(column_8_row_0_carry)
);

dexgen_full_adders_1 column_8_row_1 (
    .a(column_7_row_1_carry[1]),
    .b(column_8_row_0_sum),
    .c(column_7_row_2_carry[0]),
    .sum(column_8_row_1_sum),
    .carry(column_8_row_1_carry)
);

dexgen_full_adders_1 column_8_row_2 (
    .a(column_7_row_2_carry[1]),
    .b(column_7_row_3_carry),
    .c(column_8_row_1_sum),
    .sum(column_8_row_2_sum),
    .carry(column_8_row_2_carry)
);

dexgen_half_adder column_9_row_0 (
    .a(column_8_row_0_carry),
    .b(column_8_row_1_carry),
    .sum(column_9_row_0_sum),
    .carry(column_9_row_0_carry)
);

dexgen_adder_12 last (
    .a({1'h0, column_9_row_0_carry, column_9_row_0_sum, column_7_row_4_carry, column_6_row_4_carry,
        column_5_row_4_carry, column_4_row_3_carry, column_3_row_3_carry, column_2_row_5_carry,
        column_2_row_4_sum, column_1_row_3_sum, column_0_row_1_sum[1]}),
    .b({2'h0, column_8_row_2_carry, column_8_row_2_sum, column_7_row_4_sum, column_6_row_4_sum,
        column_5_row_4_sum, column_4_row_3_sum, column_3_row_3_sum, column_2_row_5_sum, column_1_row_4_sum,
        column_0_row_2_sum}),
    .total(total)
);
endmodule
