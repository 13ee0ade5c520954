// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_feeder_8 (
    plane,
    gamma,
    last_lane,
    bias_lane,
    usual_bit,
    enabled,
    edge_products,
    edge_gamma_bits
);
// Lane masks, and the bias multipliers' bits on plane number plane, which are zero on plane 0.
//
// Lanes above last_lane are masked. The edge group is the one with the first bias lane, bias_lane, whose
// multiplier is gamma. Every later lane's is 127, whose bit is usual_bit.

input [2:0] plane;
input [6:0] gamma;
input [2:0] last_lane;
input [2:0] bias_lane;
output usual_bit;
wire usual_bit;
output [7:0] enabled;
wire [7:0] enabled;
output [7:0] edge_products;
wire [7:0] edge_products;
output [7:0] edge_gamma_bits;
wire [7:0] edge_gamma_bits;

wire [7:0] mask_lines;
wire [7:0] products_lines;
wire [7:0] first_bias_lines;
wire [7:0] gamma_planes;
wire first_bit;
wire [7:0] usual;
wire [7:0] first;

dexgen_decoder_3_to_8_up_to mask (
    .number(last_lane),
    .lines(mask_lines)
);
assign enabled = mask_lines;

dexgen_decoder_3_to_8_below products (
    .number(bias_lane),
    .lines(products_lines)
);

dexgen_decoder_3_to_8_equal first_bias (
    .number(bias_lane),
    .lines(first_bias_lines)
);
assign gamma_planes = {gamma[0], gamma[1], gamma[2], gamma[3], gamma[4], gamma[5], gamma[6], 1'h0};
assign usual = {8{usual_bit}};
assign first = {8{first_bit}};

assign usual_bit = (plane != 0);
assign first_bit = gamma_planes[plane];

assign edge_products = (enabled & products_lines);
assign edge_gamma_bits = (enabled & ((first_bias_lines & first) | ((~(first_bias_lines | products_lines)) & usual)));

endmodule
