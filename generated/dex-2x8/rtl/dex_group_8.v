// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_group_8 (
    clk,
    active,
    write,
    w_data,
    load,
    x,
    all_products,
    has_first_bias,
    live,
    usual_bit,
    enabled,
    edge_products,
    edge_gamma_bits,
    first_plane,
    sign_plane,
    after_sign_plane,
    step,
    high
);
// Sums its lanes' offset words and twice its residual, keeps the low bits, and passes the rest on.
//
// A clock with load high registers a plane: x on the lanes that hold products, the multipliers' bits on
// bias lanes, and zeros if not live. A later clock with step high sums it, and from the next one on, high
// is valid. An idle group gets no clock and sees no switching, and high is the neutral word.
//
// On the sign plane the sum is to be negated. Here it starts from all ones, so that the residual's
// complement is the negated sum's residual; stage 2 negates what is passed on, once for all groups.

input clk;
input active;
input write;
input [63:0] w_data;
input load;
input [7:0] x;
input all_products;
input has_first_bias;
input live;
input usual_bit;
input [7:0] enabled;
input [7:0] edge_products;
input [7:0] edge_gamma_bits;
input first_plane;
input sign_plane;
input after_sign_plane;
input step;
output [7:0] high;
wire [7:0] high;

wire [7:0] plane_next;
wire load_plane;
wire load_sum;
wire [63:0] weights_q;
wire [7:0] plane;
wire starting;
wire negating;
wire negated;
wire [63:0] selectors_words;
reg [4:0] carried;
wire [11:0] total;
wire [11:0] tree_total;
wire is_products;
wire is_edge;
wire is_bias;
wire [7:0] products;
wire [7:0] bias;
wire [7:0] edge_group;
wire [4:0] doubled;
wire [7:0] passed_on;

dexgen_weight_row_64 weights (
    .clk(clk),
    .enable(write),
    .d(w_data),
    .q(weights_q)
);

dexgen_register_11 input_stage (
    .clk(clk),
    .enable(load_plane),
    .d({after_sign_plane, sign_plane, first_plane, plane_next}),
    .q({negated, negating, starting, plane})
);

dexgen_lane_selectors_8 selectors (
    .plane(plane),
    .weights(weights_q),
    .words(selectors_words)
);

dexgen_adder_tree_9x8_to_12_d7acbb tree (
    .column_0({carried[0], selectors_words[7:0]}),
    .column_1({carried[1], selectors_words[15:8]}),
    .column_2({carried[2], selectors_words[23:16]}),
    .column_3({carried[3], selectors_words[31:24]}),
    .column_4({carried[4], selectors_words[39:32]}),
    .column_5(selectors_words[47:40]),
    .column_6(selectors_words[55:48]),
    .column_7(selectors_words[63:56]),
    .total(tree_total)
);

dexgen_register_12 sum (
    .clk(clk),
    .enable(load_sum),
    .d(tree_total),
    .q(total)
);
assign products = {8{is_products}};
assign bias = {8{is_bias}};
assign edge_group = {8{is_edge}};
assign doubled = {total[3:0], 1'h0};
assign passed_on = total[11:4];

assign load_plane = (load && active);
assign load_sum = (step && active);

assign is_products = (active && live && all_products);
assign is_edge = (active && live && has_first_bias);
assign is_bias = (active && usual_bit && (!all_products) && (!has_first_bias));

assign plane_next = ((x & ((products & enabled) | (edge_group & edge_products))) | ((edge_group & edge_gamma_bits) | (bias & enabled)));

always @(doubled, negated, negating, starting) begin: carry_over
    if (negating) begin
        carried = 15;
    end
    else if (starting) begin
        carried = 0;
    end
    else if (negated) begin
        carried = (doubled ^ (15 << 1));
    end
    else begin
        carried = doubled;
    end
end

assign high = active ? passed_on : 64;

endmodule
