// Follows every beat through one group, any one. Nothing is asked of the source but a level that exists.
localparam L = @lanes, COLUMNS = @columns;
wire [5:0] reset_again;
assign rst = !started || &reset_again;
wire advance = out_ready || !out_valid;

reg configured, written;
reg [8*L-1:0] row;
reg [L-1:0] plane, older_plane;
always @@(posedge clk) begin
    if (cfg_valid && cfg_ready) {configured, level} <= {cfg_level < @levels, cfg_level};
    if (w_valid && w_ready && w_row == its_group) {written, row} <= {1'b1, w_data};
    if (advance) {plane, older_plane} <= {its_offered, plane};
    if (rst) {configured, written} <= 0;
end

copy_of_@row its_row (.clk(its_row_clk), .enable(its_row_enable), .d(\dut.weights_0.d ), .q(its_weights));

// What its tree was given when its sum was last loaded, and what the tree made of that.
reg [COLUMNS*L-1:0] given;
reg [@plane_bits-1:0] made;
reg [L-1:0] loaded_plane;
always @@(posedge clk) if (its_load) {given, made, loaded_plane} <= {its_columns, its_tree_total, its_input[L-1:0]};

// A lane's word is its product, plus a rest that depends on the weight alone and keeps the word from being negative.
reg signed [8:0] weight, rest;
reg [8:0] word;
reg misweighed;
integer i, j;
always @@* begin
    misweighed = 0;
    for (i = 0; i < L; i = i + 1) begin
        {weight, word} = 0;
        for (j = 0; j < 9; j = j + 1) weight[j] = row[(j < 8 ? j : 7) * L + i];
        if (@sign_magnitude && weight < 0) weight = -weight[6:0];
        rest = !@sign_magnitude ? 128 : weight < 0 ? -weight : 0;
        for (j = 0; j < COLUMNS; j = j + 1) word[j] = given[j * L + i];
        if (word != (older_plane[i] ? weight + rest : rest)) misweighed = 1;
    end
end
wire watched = configured && written && its_group < @groups;
wire wrong = watched && its_queue[1] && (misweighed || its_total != made);

// Steps for the solver, proved like the rest. A sum that gets no clock is one whose words have not changed.
function [COLUMNS*L-1:0] words_of(input [L-1:0] plane, input [8*L-1:0] row);
    if (@sign_magnitude) words_of = row[0 +: 7*L] & {7{plane ^ row[7*L +: L]}};
    else words_of = {~(row[7*L +: L] & plane), row[0 +: 7*L] & {7{plane}}};
endfunction
(* hierconn *) wire [@levels-1:0] \dut.level ;
(* hierconn *) wire \dut.sequencer.stage_0.valid , \dut.sequencer.stage_1.valid ;
wire misconfigured = configured && (level >= @levels || \dut.level != 1 << level)
    || \dut.dispatcher.queue [0 +: @filters] && !\dut.sequencer.stage_0.valid
    || \dut.dispatcher.queue [@filters +: @filters] && !\dut.sequencer.stage_1.valid ;
wire miswritten = written && its_group < @groups && its_weights != ~row;
wire misrouted = watched && (its_connected ? its_lines != its_route : its_queue[0]);
wire misfed = watched && its_queue[0] && its_input[L-1:0] != plane;
wire settled = watched && its_connected && !its_stale && !its_input[L], arriving = watched && its_queue[1];
wire outdated = settled && loaded_plane != its_input[L-1:0] || arriving && loaded_plane != older_plane;
wire misgiven = (settled || arriving) && (given != words_of(loaded_plane, row) || its_total != made);
assign broken = {
    configured && mistapped, wrong, misgiven, outdated, misfed, misrouted, miswritten, misconfigured, miswired
};
