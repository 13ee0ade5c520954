// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_lane_selectors_8 (
    plane,
    weights,
    words
);
// Lane i emits the offset word 128 + w[i] if plane[i] is high, and the neutral 128 if not.
//
// weights (two's complement) and words hold bit j of lane i at position j * lanes + i.

input [7:0] plane;
input [63:0] weights;
output [63:0] words;
wire [63:0] words;

wire [55:0] low;
wire [7:0] sign;
wire [55:0] chosen;
wire [55:0] low_words;
wire [7:0] top_words;

assign low = weights[55:0];
assign sign = weights[63:56];
assign chosen = {plane, plane, plane, plane, plane, plane, plane};
assign words = {top_words, low_words};

assign low_words = (low & chosen);
assign top_words = (~(sign & plane));

endmodule
