// Follows one transaction, any one, from its first plane to its result.
localparam LINEAR = 0, RELU = 1, SIGN_MODE = 2;
localparam FULL = 0, END = 1, SIGN = 2, PRUNE = 3, SKIP = 4;

reg started = 0;
wire reset_again, pick;
assign rst = !started || reset_again;

reg [2:0] plane = 0;
reg [1:0] owed = 0, ahead = 0;
reg watching = 0, current = 0;
wire begins = x_valid && x_ready && plane == 0;
wire leaves = out_valid && out_ready;
wire chosen = begins && pick && !watching;
wire its_digit = current && digit_valid;
wire its_result = watching && ahead == 0 && out_valid;
wire plus = digit_p && digit_n, minus = !digit_p && !digit_n;

// The descriptor in force, and the one that the transaction began with.
function [4:0] top_position(input [7:0] last_group);
    integer i;
    begin
        top_position = @shortest - 1;
        for (i = 0; i < @most_levels; i = i + 1) if (last_group[i]) top_position = @shortest + i;
    end
endfunction
wire [47:0] offered = {
    cfg_mode, cfg_use_end, cfg_use_sign, cfg_use_prune, cfg_use_skip, cfg_prune_at[4:0], cfg_skip_at[4:0], cfg_late_bias
};
reg [47:0] descriptor = 0, its_descriptor = 0;
reg [4:0] first_position = 0, position = 0;
wire [1:0] mode;
wire use_end, use_sign, use_prune, use_skip;
wire [4:0] prune_at, skip_at;
wire signed [31:0] late_bias;
assign {mode, use_end, use_sign, use_prune, use_skip, prune_at, skip_at, late_bias} = its_descriptor;

always @@(posedge clk) begin
    started <= 1;
    if (cfg_valid && cfg_ready) {descriptor, first_position} <= {offered, top_position(cfg_last_group)};
    if (x_valid && x_ready) plane <= plane + 1;
    owed <= owed + begins - leaves;
    if (leaves && ahead != 0) ahead <= ahead - 1;
    if (its_result && leaves) watching <= 0;
    if (its_digit) position <= position - 1;
    if (begins) current <= chosen;
    if (chosen) {watching, ahead, its_descriptor, position} <= {1'b1, owed - leaves, descriptor, first_position};
    if (rst) {plane, owed, ahead, watching, current} <= 0;
end

// Steps for the solver, proved like the rest: how the above lines up with what is inside.
(* hierconn *) wire \dut.sequencer.running , \dut.sequencer.done , \dut.sequencer.configured ;
(* hierconn *) wire [4:0] \dut.controller.position , \dut.controller.top_position ;
(* hierconn *) wire [2:0] \dut.sequencer.plane ;
(* hierconn *) wire [1:0] \dut.mode ;
(* hierconn *) wire [31:0] \dut.late_bias ;
(* hierconn *) wire \dut.use_end , \dut.use_sign , \dut.use_prune , \dut.use_skip ;
(* hierconn *) wire [4:0] \dut.prune_at , \dut.skip_at ;
wire running = \dut.sequencer.running , done = \dut.sequencer.done , configured = \dut.sequencer.configured ;
wire [47:0] in_force = {
    \dut.mode , \dut.use_end , \dut.use_sign , \dut.use_prune , \dut.use_skip , \dut.prune_at , \dut.skip_at ,
    \dut.late_bias
};
wire under_way = current && (running || done);
wire astray = started && (
    plane != \dut.sequencer.plane || owed != running + done + out_valid || running && done
    || (running || done) && !configured
    || configured && (descriptor != in_force || first_position != \dut.controller.top_position )
    || under_way && (!watching || ahead != out_valid || its_descriptor != descriptor)
    || !under_way && watching && (ahead != 0 || !out_valid)
    || current && running && position != \dut.controller.position
);
