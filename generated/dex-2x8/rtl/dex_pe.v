// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_pe (
    clk,
    rst,
    w_valid,
    w_ready,
    w_group,
    w_data,
    cfg_valid,
    cfg_ready,
    cfg_last_group,
    cfg_last_lane,
    cfg_is_signed,
    cfg_mode,
    cfg_bias_group,
    cfg_bias_lane,
    cfg_gamma,
    cfg_late_bias,
    cfg_use_end,
    cfg_use_sign,
    cfg_use_prune,
    cfg_use_skip,
    cfg_prune_at,
    cfg_skip_at,
    x_valid,
    x_ready,
    x_plane,
    out_valid,
    out_ready,
    out_value,
    out_exit,
    out_cycles,
    digit_valid,
    digit_first,
    digit_p,
    digit_n
);
// A DEX processing element: a = sum of x * w + bias, one signed digit a clock, with early exit.
//
// A beat moves on a rising edge of clk with its channel's valid and ready both high. rst is synchronous.
//   w      The weights of group w_group, bit j of lane i at w_data[j * lanes + i]. They stay until rewritten.
//   cfg    The descriptor of all later transactions. One is needed after reset.
//   x      Eight bit planes make a transaction, top plane first; lane i of group g is x_plane[g * lanes + i].
//   out    One result for each transaction, in order: its value, exit reason and cycles.
//   digit  A monitor of the digits: (p, n) is 11 for +1, 00 for -1, and 10 for 0.

input clk;
input rst;
input w_valid;
output w_ready;
wire w_ready;
input w_group;
input [63:0] w_data;
input cfg_valid;
output cfg_ready;
wire cfg_ready;
input cfg_last_group;
input [2:0] cfg_last_lane;
input cfg_is_signed;
input [1:0] cfg_mode;
input [1:0] cfg_bias_group;
input [2:0] cfg_bias_lane;
input [6:0] cfg_gamma;
input [31:0] cfg_late_bias;
input cfg_use_end;
input cfg_use_sign;
input cfg_use_prune;
input cfg_use_skip;
input [4:0] cfg_prune_at;
input [4:0] cfg_skip_at;
input x_valid;
output x_ready;
wire x_ready;
input [15:0] x_plane;
output out_valid;
wire out_valid;
input out_ready;
output [32:0] out_value;
wire [32:0] out_value;
output [2:0] out_exit;
wire [2:0] out_exit;
output [5:0] out_cycles;
wire [5:0] out_cycles;
output digit_valid;
wire digit_valid;
output digit_first;
wire digit_first;
output digit_p;
wire digit_p;
output digit_n;
wire digit_n;

wire stop;
wire sequencer_configure;
wire sequencer_write;
wire sequencer_launch;
wire sequencer_load;
wire sequencer_live;
wire [2:0] sequencer_plane;
wire [3:0] sequencer_steps;
wire [3:0] sequencer_firsts;
wire sequencer_deliver;
wire last_group;
wire [2:0] last_lane;
wire is_signed;
wire [1:0] mode;
wire [1:0] bias_group;
wire [2:0] bias_lane;
wire [6:0] gamma;
wire [31:0] late_bias;
wire use_end;
wire use_sign;
wire use_prune;
wire use_skip;
wire [4:0] prune_at;
wire [4:0] skip_at;
wire [1:0] w_row_lines;
wire [1:0] rows;
wire [63:0] w_stage_q;
wire [1:0] active_lines;
wire [1:0] all_products_lines;
wire [1:0] has_first_bias_lines;
wire feeder_usual_bit;
wire [7:0] feeder_enabled;
wire [7:0] feeder_edge_products;
wire [7:0] feeder_edge_gamma_bits;
wire first_plane;
wire sign_plane;
wire after_sign_plane;
wire sign_digit;
wire p;
wire n;
wire [7:0] group_0_high;
wire [7:0] group_1_high;
wire [4:0] length_top_position;
wire length_spare_levels;
wire [1:0] unused_78;

dex_sequencer sequencer (
    .clk(clk),
    .rst(rst),
    .cfg_valid(cfg_valid),
    .cfg_ready(cfg_ready),
    .w_valid(w_valid),
    .w_ready(w_ready),
    .x_valid(x_valid),
    .x_ready(x_ready),
    .out_valid(out_valid),
    .out_ready(out_ready),
    .stop(stop),
    .configure(sequencer_configure),
    .write(sequencer_write),
    .launch(sequencer_launch),
    .load(sequencer_load),
    .live(sequencer_live),
    .plane(sequencer_plane),
    .steps(sequencer_steps),
    .firsts(sequencer_firsts),
    .deliver(sequencer_deliver)
);

dexgen_register_65 descriptor (
    .clk(clk),
    .enable(sequencer_configure),
    .d({cfg_skip_at, cfg_prune_at, cfg_use_skip, cfg_use_prune, cfg_use_sign, cfg_use_end, cfg_late_bias,
        cfg_gamma, cfg_bias_lane, cfg_bias_group, cfg_mode, cfg_is_signed, cfg_last_lane, cfg_last_group}),
    .q({skip_at, prune_at, use_skip, use_prune, use_sign, use_end, late_bias, gamma, bias_lane, bias_group,
        mode, is_signed, last_lane, last_group})
);

dexgen_decoder_1_to_2_equal w_row (
    .number(w_group),
    .lines(w_row_lines)
);

dexgen_write_latch_64 w_stage (
    .clk(clk),
    .enable(w_valid),
    .d(w_data),
    .q(w_stage_q)
);

dexgen_decoder_1_to_2_up_to active (
    .number(last_group),
    .lines(active_lines)
);

dexgen_decoder_2_to_2_below all_products (
    .number(bias_group),
    .lines(all_products_lines)
);

dexgen_decoder_2_to_2_equal has_first_bias (
    .number(bias_group),
    .lines(has_first_bias_lines)
);

dex_feeder_8 feeder (
    .plane(sequencer_plane),
    .gamma(gamma),
    .last_lane(last_lane),
    .bias_lane(bias_lane),
    .usual_bit(feeder_usual_bit),
    .enabled(feeder_enabled),
    .edge_products(feeder_edge_products),
    .edge_gamma_bits(feeder_edge_gamma_bits)
);

dex_group_8 group_0 (
    .clk(clk),
    .active(active_lines[0]),
    .write(rows[0]),
    .w_data(w_stage_q),
    .load(sequencer_load),
    .x(x_plane[7:0]),
    .all_products(all_products_lines[0]),
    .has_first_bias(has_first_bias_lines[0]),
    .live(sequencer_live),
    .usual_bit(feeder_usual_bit),
    .enabled(feeder_enabled),
    .edge_products(feeder_edge_products),
    .edge_gamma_bits(feeder_edge_gamma_bits),
    .first_plane(first_plane),
    .sign_plane(sign_plane),
    .after_sign_plane(after_sign_plane),
    .step(sequencer_steps[0]),
    .high(group_0_high)
);

dex_group_8 group_1 (
    .clk(clk),
    .active(active_lines[1]),
    .write(rows[1]),
    .w_data(w_stage_q),
    .load(sequencer_load),
    .x(x_plane[15:8]),
    .all_products(all_products_lines[1]),
    .has_first_bias(has_first_bias_lines[1]),
    .live(sequencer_live),
    .usual_bit(feeder_usual_bit),
    .enabled(feeder_enabled),
    .edge_products(feeder_edge_products),
    .edge_gamma_bits(feeder_edge_gamma_bits),
    .first_plane(first_plane),
    .sign_plane(sign_plane),
    .after_sign_plane(after_sign_plane),
    .step(sequencer_steps[0]),
    .high(group_1_high)
);

dex_length_2x8 length (
    .last_group(last_group),
    .top_position(length_top_position),
    .spare_levels(length_spare_levels)
);

dex_stage2_2x8 stage2 (
    .clk(clk),
    .add(sequencer_steps[1]),
    .high_0(group_0_high),
    .high_1(group_1_high),
    .step(sequencer_steps[2]),
    .first(sequencer_firsts[2]),
    .sign_plane(sign_digit),
    .spare_levels(length_spare_levels),
    .p(p),
    .n(n)
);

dex_controller controller (
    .clk(clk),
    .rst(rst),
    .launch(sequencer_launch),
    .step(sequencer_steps[3]),
    .p(p),
    .n(n),
    .top_position(length_top_position),
    .mode(mode),
    .late_bias(late_bias),
    .use_end(use_end),
    .use_sign(use_sign),
    .use_prune(use_prune),
    .use_skip(use_skip),
    .prune_at(prune_at),
    .skip_at(skip_at),
    .stop(stop),
    .deliver(sequencer_deliver),
    .value(out_value),
    .reason(out_exit),
    .cycles(out_cycles)
);
assign unused_78 = sequencer_firsts[1:0];
assign {digit_first, digit_valid} = {sequencer_firsts[3], sequencer_steps[3]};

assign rows = sequencer_write ? w_row_lines : 0;

assign first_plane = (sequencer_live && (sequencer_plane == 0));
assign sign_plane = (is_signed && sequencer_live && (sequencer_plane == 0));
assign after_sign_plane = (is_signed && (sequencer_plane == 1));
assign sign_digit = (is_signed && sequencer_firsts[2]);

assign digit_p = (digit_valid && p);
assign digit_n = (digit_valid && n);

endmodule
