// From any power-up state: a reset, the settings, one filter on group 0, and one window of eight planes.
// The filter's constants are the exact bounds on what the planes still to come can add.
localparam L = @lanes, FIRST = 4, PACE = @latency + 1, LAST = FIRST + 7 * PACE;
reg [5:0] t = 0, next_beat = FIRST;
reg [2:0] plane = 7;
(* anyconst *) reg [8*L-1:0] row;
(* anyconst *) reg is_signed;
(* anyconst *) reg [1:0] mode;
(* anyconst *) reg signed [31:0] bias;
assign rst = t == 0, out_ready = 1;
assign cfg_valid = t == 1, cfg_level = 0, cfg_last_filter = 0, cfg_mode = mode;
assign w_valid = t == 2, w_row = 0, w_data = row;
assign filter_valid = t == 3, filter_index = 0, filter_start = -rest;
assign x_valid = t == next_beat && t <= LAST, x_step = plane, x_last = 1, x_negative = is_signed && t == FIRST;

reg [7:0] code;
reg signed [11:0] w, plane_sum, rest, most, span;
reg signed [19:0] product = 0;
reg legal;
integer i, j;
always @@* begin
    {plane_sum, rest, most, span} = 0;
    legal = mode != 3;
    for (i = 0; i < L; i = i + 1) begin
        for (j = 0; j < 8; j = j + 1) code[j] = row[j * L + i];
        w = @sign_magnitude ? (code[7] ? -code[6:0] : code[6:0]) : {{4{code[7]}}, code};
        legal = legal && code != 128;
        rest = rest + (@sign_magnitude ? (w < 0 ? -w : 0) : 128);
        most = most + (w > 0 ? w : 0);
        span = span + (w < 0 ? -w : w);
        if (x_bits[i]) plane_sum = plane_sum + w;
    end
end
wire signed [32:0] whole = product + bias;
wire [32:0] due = mode == 2 ? whole > 0 : mode == 1 && whole < 0 ? 0 : whole;

wire signed [32:0] closing = rest + bias - (mode == 2 ? 1 : 0);
assign filter_offsets[32:0] = closing;
genvar r;
for (r = 1; r < @offsets; r = r + 1) begin : bounds
    wire signed [32:0] floor = ((-bias - ((most <<< r) - most)) >>> r) + 1;
    assign filter_offsets[33*r +: 33] = rest - floor;
end

reg answered = 0, refused = 0;
reg [32:0] answer = 0;
always @@(posedge clk) begin
    t <= t + (t < 63);
    if (x_valid) product <= x_negative ? -plane_sum : 2 * product + plane_sum;
    if (x_valid) {next_beat, plane} <= {next_beat + PACE[5:0], plane - 3'd1};
    if (x_valid && !x_ready) refused <= 1;
    if (t > 0 && out_valid) {answered, answer} <= {1'b1, out_value[32:0]};
end

assign bad = legal && t == LAST + @latency + 2 && (refused || !answered || answer != due);
