// From any power-up state: a reset, the settings, the weights and the filter's constants; then one window.
localparam L = @lanes, BANKS = @banks, DEPTH = @depth, BITS = @bits, FIRST = BANKS + 3, LAST = @last_clock;
reg [7:0] t = 0;
reg [3:0] turn = 0, phase = 0;
(* anyconst *) reg [8*L*BANKS-1:0] rows;
(* anyconst *) reg is_signed;
(* anyconst *) reg [1:0] mode;
(* anyconst *) reg signed [31:0] bias;
assign rst = t == 0, out_ready = 1;
assign cfg_valid = t == 1, cfg_level = 0, cfg_last_filter = 0, cfg_mode = mode;
assign w_valid = 2 <= t && t < 2 + BANKS, w_row = t - 2, w_data = rows >> 8 * L * w_row;
assign filter_valid = t == FIRST - 1, filter_index = 0, x_last = 1;

// Each beat has a turn, which lasts until it has been added.
wire sending = t >= FIRST && turn < @beats && phase == 0, adding = t >= FIRST && turn < @beats && phase == DEPTH;
assign x_step = @beats - 1 - turn;
always @@(posedge clk) if (t <= LAST) begin
    t <= t + 1;
    if (t >= FIRST) {turn, phase} <= phase == DEPTH ? {turn + 4'd1, 4'd0} : {turn, phase + 4'd1};
end

// A plane times a row of weights; and the rest, which is what the lanes add up to on an empty plane.
function signed [7:0] weight(input [8*L-1:0] row, input integer lane);
    integer j;
    begin
        for (j = 0; j < 8; j = j + 1) weight[j] = row[j * L + lane];
        if (@sign_magnitude && weight[7]) weight = -weight[6:0];
    end
endfunction
function signed [BITS-1:0] products_of(input [L-1:0] plane, input [8*L-1:0] row);
    integer i;
    begin
        products_of = 0;
        for (i = 0; i < L; i = i + 1) if (plane[i]) products_of = products_of + weight(row, i);
    end
endfunction
function signed [BITS-1:0] rest_of(input [8*L-1:0] row);
    rest_of = @sign_magnitude ? -products_of(row[7*L +: L], row) : 128 * L;
endfunction

reg signed [BITS-1:0] product = 0;
wire signed [32:0] whole = product + bias;
wire [32:0] due = mode == 2 ? whole > 0 : mode == 1 && whole < 0 ? 0 : whole;
wire signed [32:0] closing = bias - (mode == 2 ? 1 : 0);
wire untimely = x_valid && !x_ready || t > 0 && out_valid != (t == LAST);
