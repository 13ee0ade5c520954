// One filter's windows, each from any top plane down to plane 0: also the planes that skip never sends.
// A plane's products add up to anything from -minus to plus, the sums of the negative and the positive weights.
(* anyconst *) reg signed [31:0] bias;
(* anyconst *) reg [@sum_bits-1:0] any_rest, any_plus, any_minus;
(* anyconst *) reg [1:0] mode;
(* anyconst *) reg [2:0] last_step;
(* anyconst *) reg use_end, use_sign, use_prune;
localparam sum_bits = @sum_bits;
wire signed [sum_bits:0] products;
wire signed [sum_bits+1:0] rest = any_rest, plus = any_plus, minus = any_minus, most = 2 ** sum_bits - 1;
wire signed [sum_bits+1:0] span = plus + minus, start = -rest, sum = products + rest;
wire fits = minus <= rest && rest + plus <= most;
wire beat = started && fits && -minus <= products && products <= plus;

reg begun;
reg [2:0] left, planes;
reg signed [sum_bits+9:0] so_far;
wire any_negative;
wire [2:0] any_step, done = planes;
wire first = planes == 0, negative = first && any_negative;
wire [2:0] step = !first ? left - 1 : any_step < last_step ? last_step : any_step;
always @@(posedge clk) begin
    if (!started) {begun, planes} <= 0;
    if (beat) begin
        {begun, left, planes} <= {1'b1, step, step == 0 ? 3'd0 : done + 3'd1};
        so_far <= negative ? -products : first ? products : 2 * so_far + products;
    end
end

// The thresholds that the host works out. Prune may lower them by any amount, and skip's may be anything.
wire [30:0] any_tolerance;
wire signed [32:0] anything, tolerance = use_prune ? any_tolerance : 0, margin = bias - plus - 1;
wire signed [32:0] exact = rest + plus + (margin >>> step), closing = rest + bias - (mode == 2 ? 1 : 0);
wire signed [32:0] threshold = step > last_step ? exact - tolerance : last_step != 0 ? anything : closing;

@rule
wire signed [32:0] whole = so_far + bias;
wire [32:0] activation = mode == SIGN_MODE ? whole > 0 : mode == RELU && whole < 0 ? 0 : whole;
wire wrong = begun && left == 0 && due_exit != PRUNE && due_exit != SKIP && due_value != activation;

// Steps for the solver, proved like the rest: once an output has left, no plane can bring it back.
wire signed [32:0] upper = so_far + plus + (margin >>> left), lower = so_far - minus + (margin >>> left);
wire early = begun && (due_exit == END || due_exit == SIGN);
wire misordered = !begun ? planes != 0 : !fits || (planes == 0) != (left == 0) || planes + left > 8
    || (decided ? due_exit > SKIP || due_exit == FULL && left != 0 : due_exit != STAY || left <= last_step);
wire misadded = begun && total + rest != so_far;
wire misvalued = early && (mode == SIGN_MODE ? due_value > 1 : mode != RELU || due_value != 0);
wire may_recover = early && !due_value[0] && upper >= 0, may_sink = early && due_value[0] && lower < 0;
assign broken = {wrong, may_sink, may_recover, misvalued, misadded, overflowing, misordered};
