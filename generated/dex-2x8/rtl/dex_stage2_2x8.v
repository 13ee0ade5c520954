// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_stage2_2x8 (
    clk,
    add,
    high_0,
    high_1,
    step,
    first,
    sign_plane,
    spare_levels,
    p,
    n
);
// A clock with add high sums the groups' words; a later one with step high makes a digit of that sum.
//
// The sum loses the groups' offsets, and is negated on the sign plane. The residual's width follows the
// active groups; instead of moving it, the sum is shifted up by spare_levels, the levels of the
// second-stage tree that they do not need.

input clk;
input add;
input [7:0] high_0;
input [7:0] high_1;
input step;
input first;
input sign_plane;
input spare_levels;
output p;
wire p;
output n;
wire n;

wire [8:0] tree_total;
wire [8:0] sum_q;
wire [9:0] offset_sum;
reg [9:0] centred;
reg [9:0] total;
wire [3:0] residual_q;
wire [9:0] doubled;

dexgen_adder_tree_2x8_to_9_35e55f tree (
    .column_0({high_1[0], high_0[0]}),
    .column_1({high_1[1], high_0[1]}),
    .column_2({high_1[2], high_0[2]}),
    .column_3({high_1[3], high_0[3]}),
    .column_4({high_1[4], high_0[4]}),
    .column_5({high_1[5], high_0[5]}),
    .column_6({high_1[6], high_0[6]}),
    .column_7({high_1[7], high_0[7]}),
    .total(tree_total)
);

dexgen_register_9 sum (
    .clk(clk),
    .enable(add),
    .d(tree_total),
    .q(sum_q)
);
assign offset_sum = {1'h0, sum_q};

dexgen_register_4 residual (
    .clk(clk),
    .enable(step),
    .d(total[3:0]),
    .q(residual_q)
);
assign doubled = {5'h0, residual_q, 1'h0};

dexgen_ogf ogf (
    .clk(clk),
    .step(step),
    .first(first),
    .partial(total[9:4]),
    .p(p),
    .n(n)
);

always @(offset_sum, sign_plane) begin: centre
    if (sign_plane) begin
        centred = ((~offset_sum) + 129);
    end
    else begin
        centred = (offset_sum + 896);
    end
end

always @(centred, doubled, first, spare_levels) begin: accumulate
    if (first) begin
        total = (centred << spare_levels);
    end
    else begin
        total = ((centred << spare_levels) + doubled);
    end
end

endmodule
