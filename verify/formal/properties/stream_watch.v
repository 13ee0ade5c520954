// Follows the windows in one slot, any one, through one filter, any one, from any source that keeps the rules.
wire [5:0] reset_again;  // Wide, so that a random run has time to get somewhere.
assign rst = !started || &reset_again;

// The source configures first and writes only between tiles. A tile's planes count down, and are equally long.
reg configured, negative_plane;
reg [@slot_bits-1:0] slot, last_slot;
reg [2:0] planes_sent, next_step;
reg [@filter_bits-1:0] last_filter;
reg [1:0] mode;
reg [2:0] last_step;
reg use_end, use_sign, use_prune;
wire offers_cfg, offers_w, offers_filter, offers_x, any_negative, any_last;
wire [2:0] any_step;
wire in_tile = slot != 0 || planes_sent != 0;
assign {cfg_valid, w_valid, filter_valid} = in_tile ? 0 : {offers_cfg, offers_w, offers_filter};
assign x_valid = offers_x && configured;
assign x_step = !x_valid ? any_step : in_tile ? next_step : any_step < last_step ? last_step : any_step;
assign x_negative = !x_valid || !in_tile ? any_negative : planes_sent == 0 && negative_plane;
assign x_last = !x_valid ? any_last : planes_sent == 0 ? any_last || slot == @tile - 1 : slot == last_slot;

wire configures = cfg_valid && cfg_ready, taken = x_valid && x_ready, advance = out_ready || !out_valid;
always @@(posedge clk) begin
    if (configures) begin
        {configured, last_filter, mode, last_step} <= {1'b1, cfg_last_filter, cfg_mode, cfg_last_step};
        {use_end, use_sign, use_prune} <= {cfg_use_end, cfg_use_sign, cfg_use_prune};
    end
    if (taken) begin
        slot <= x_last ? 0 : slot + 1;
        next_step <= x_step - x_last;
        negative_plane <= x_negative;
        if (x_last) {last_slot, planes_sent} <= {slot, x_step == last_step ? 3'd0 : planes_sent + 3'd1};
    end
    if (rst) {configured, slot, planes_sent} <= 0;
end

// Its beats on their way to the accumulators, the newest lowest. planes counts those that have arrived.
localparam DEPTH = @depth;
reg [DEPTH-1:0] flying, negatives;
reg [3*DEPTH-1:0] steps, dones;
wire [2:0] step = steps[3*DEPTH-1 -: 3], done = dones[3*DEPTH-1 -: 3];
wire beat = flying[DEPTH-1] && advance, first = done == 0, negative = negatives[DEPTH-1];
wire used = configured && its_filter < @filters && its_filter <= last_filter;
wire may_leave = mode == 1 && (use_end || use_prune) || mode == 2 && (use_sign || use_prune);
reg delivered;
reg [2:0] planes;

always @@(posedge clk) begin
    if (advance) begin
        flying <= {flying, taken && slot == its_slot};
        negatives <= {negatives, x_negative};
        steps <= {steps, x_step};
        dones <= {dones, planes_sent};
        delivered <= beat && step == last_step;
    end
    if (beat) planes <= step == last_step ? 0 : done + 1;
    if (rst) {flying, planes, delivered} <= 0;
end

// Steps for the solver, proved like the rest: how the above lines up with the sequencer.
function [8:0] marks_of(input [2:0] step, input [2:0] done, input negative);
    marks_of = {done == 0, step == last_step, negative, done, step};
endfunction
function in_order(input [2:0] step, input [2:0] done, input negative);
    in_order = step >= last_step && step + done < 8 && !(negative && done != 0);
endfunction

reg misordered, mismarked, overtaking, midway;
reg [2:0] counted;
reg [8:0] arriving;
reg [DEPTH-1:0] firsts;
integer k;
always @@* begin
    {misordered, mismarked, overtaking, counted} = {3'b0, planes};
    for (k = DEPTH - 1; k >= 0; k = k - 1) begin
        firsts[k] = dones[3*k +: 3] == 0;
        if (flying[k]) begin
            if (dones[3*k +: 3] != counted || !in_order(steps[3*k +: 3], counted, negatives[k])) misordered = 1;
            if (stage_marks[9*k +: 9] != marks_of(steps[3*k +: 3], dones[3*k +: 3], negatives[k])) mismarked = 1;
            if (may_leave && !firsts[k] && flying >> k + 1) overtaking = 1;
            counted = steps[3*k +: 3] == last_step ? 0 : counted + 1;
        end
    end
    if (its_slot < slot) misordered = misordered || counted != (next_step == last_step ? 0 : planes_sent + 1);
    else misordered = misordered || counted != (its_slot <= last_slot ? planes_sent : 0);

    // A stage loads marks with slot 0 alone, so midway through a plane it must have them already.
    {midway, arriving} = {slot != 0, marks_of(next_step, planes_sent, planes_sent == 0 && negative_plane)};
    for (k = 0; k < DEPTH; k = k + 1) begin
        if (midway && stage_marks[9*k +: 9] != arriving) mismarked = 1;
        if (flying[k] != (stage_valid[k] && stage_slot[@slot_bits*k +: @slot_bits] == its_slot)) mismarked = 1;
        if (stage_valid[k]) midway = stage_slot[@slot_bits*k +: @slot_bits] != 0;
        arriving = stage_marks[9*k +: 9];
    end
end

wire misplaced = slot != \dut.sequencer.slot || planes_sent != \dut.sequencer.done || slot >= @tile
    || planes_sent != 0 && (slot > last_slot || last_slot >= @tile) || in_tile && !in_order(next_step, planes_sent, 0)
    || its_queue & ~stage_valid || delivered && !out_valid;
wire misconfigured = !configured ? in_tile || stage_valid : its_used != used
    || {mode, last_step} != {\dut.mode , \dut.last_step }
    || {use_end, use_sign, use_prune} != {\dut.use_end , \dut.use_sign , \dut.use_prune };
wire [4:0] astray = {overtaking, mismarked, misordered, misplaced, misconfigured};
