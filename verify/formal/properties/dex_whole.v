// From any power-up state: a reset, the weights, a descriptor, and one transaction on every lane.
localparam G = @groups, L = @lanes, R = @residual_bits, U = @unit_bits, FIRST = G + 2, BITS = 2 * @digits - 6;
reg [5:0] t = 0;
(* anyconst *) reg [8*G*L-1:0] rows;
(* anyconst *) reg is_signed;
(* anyconst *) reg [1:0] mode;
(* anyconst *) reg signed [31:0] bias;
assign rst = t == 0, out_ready = 1;
assign w_valid = 1 <= t && t <= G, w_group = t - 1, w_data = rows >> 8 * L * w_group;
assign cfg_valid = t == G + 1, cfg_last_group = G - 1, cfg_last_lane = L - 1, cfg_bias_group = G;
assign cfg_is_signed = is_signed, cfg_mode = mode, cfg_late_bias = bias;
assign x_valid = FIRST <= t && t < FIRST + 8;

// The reference: shift and add, a plane a clock.
reg signed [7:0] w;
reg signed [BITS-1:0] plane_sum, running = 0, product = 0;
reg legal;
integer i, j;
always @@* begin
    plane_sum = 0;
    legal = 1;
    for (i = 0; i < G * L; i = i + 1) begin
        for (j = 0; j < 8; j = j + 1) w[j] = rows[8 * L * (i / L) + j * L + i % L];
        legal = legal && w != -128;
        if (x_valid && x_plane[i]) plane_sum = plane_sum + w;
    end
    if (is_signed && t == FIRST) plane_sum = -plane_sum;
end
wire signed [32:0] whole = product + bias;
wire [32:0] due = mode == 2 ? whole > 0 : mode == 1 && whole < 0 ? 0 : whole;

// Steps for the solver, proved like the result. At each digit, the sum so far is all accounted for:
// in the groups' residuals, in stage 2's, in the OGF's state and in the digits.
(* hierconn *) wire [U-R-1:0] \dut.stage2.residual_q ;
(* hierconn *) wire signed [4:0] \dut.stage2.ogf.state ;
wire [G*R-1:0] residuals = {@residuals} ^ {G*R{is_signed && t == FIRST + 2}};
reg [U:0] held;
integer g;
always @@* begin
    held = 0;
    for (g = 0; g < G; g = g + 1) held = held + residuals[g*R +: R];
end
reg signed [BITS-1:0] running_2 = 0, running_3 = 0, running_4 = 0, emitted = 0;
reg [U:0] held_3 = 0, held_4 = 0;
wire signed [BITS-1:0] digits = 2 * emitted + digit_p + digit_n - 1;
wire signed [BITS-1:0] state = \dut.stage2.ogf.state ;
wire [BITS-1:0] accounted = held_4 + (\dut.stage2.residual_q << R) + (state << U) + (digits << U + 4);

reg answered = 0;
reg [32:0] answer = 0;
always @@(posedge clk) begin
    t <= t + (t < 63);
    running <= 2 * running + plane_sum;
    if (x_valid) product <= 2 * running + plane_sum;
    {running_2, running_3, running_4, held_3, held_4} <= {running, running_2, running_3, held, held_3};
    if (t > 0 && digit_valid) emitted <= digits;
    if (t > 0 && out_valid) {answered, answer} <= {1'b1, out_value};
end

wire unaccounted = t > 0 && digit_valid && accounted != running_4;
wire out_of_bounds = t > 0 && digit_valid && (state < -8 || state > 12);
(* hierconn *) wire [2:0] \dut.controller.why ;
(* hierconn *) wire signed [32:0] \dut.controller.committed ;
wire miscounted = t == FIRST + @digits + 4 && !answered && !out_valid && \dut.controller.why == 0
    && \dut.controller.committed != product;
wire wrong = t == FIRST + @digits + 7 && (!answered || answer != due);
assign bad = legal ? {wrong, miscounted, out_of_bounds, unaccounted} : 0;
