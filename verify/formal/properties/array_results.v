// The source is legal if it configures first, keeps to one step through a tile, and sends no tile too long.
reg started = 0, configured = 0, legal = 1;
wire reset_again;
assign rst = !started || reset_again;

reg [7:0] last_step = 0, step = 0, slot = 0;
reg [3:0] owed = 0, waited = 0;
wire taken = x_valid && x_ready, leaves = out_valid && out_ready, configures = cfg_valid && cfg_ready;

always @@(posedge clk) begin
    started <= 1;
    if (configures) {configured, last_step} <= {1'b1, 8'd0 + @last_step};
    if (configures && slot != 0) legal <= 0;
    if (taken && !(configured && slot < @tile && (slot == 0 || x_step == step))) legal <= 0;
    if (taken) {step, slot} <= {8'd0 + x_step, x_last ? 8'd0 : slot + 8'd1};
    owed <= owed + (taken && x_step == last_step) - leaves;
    waited <= owed != 0 && out_ready && !leaves ? waited + 1 : 0;
    if (rst) {configured, legal, slot, owed, waited} <= {2'b01, 16'd0};
end

wire unasked = out_valid && owed == 0;
wire swallowed = owed > @latency + 1;
wire overdue = waited > @latency;
assign bad = started && legal ? {unasked, swallowed, overdue} : 0;
