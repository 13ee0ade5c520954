// What `stream` promises of one output, given each plane's sum and threshold on a clock with beat high.
localparam RELU = 1, SIGN_MODE = 2;
localparam [2:0] FULL = 0, END = 1, SIGN = 2, PRUNE = 3, SKIP = 4, STAY = 7;

reg signed [@sum_bits+8:0] total;
wire signed [@sum_bits+8:0] next_total = negative ? -sum : 2 * (first ? start : total) + sum;
wire signed [32:0] value = next_total + threshold;
wire below = value < 0, above = !below && value[31:0] >= span;
wire [2:0] reason = step == last_step ? (last_step != 0 ? SKIP : FULL)
    : use_prune && (mode == RELU || mode == SIGN_MODE) && below ? PRUNE
    : use_end && mode == RELU && below ? END
    : use_sign && mode == SIGN_MODE && (below || above) ? SIGN
    : STAY;

reg decided;
reg [32:0] due_value;
reg [2:0] due_exit;
reg [3:0] due_cycles;
always @@(posedge clk) if (beat) begin
    total <= next_total;
    if (first || !decided) begin
        {decided, due_exit, due_cycles} <= {reason != STAY, reason, done + 4'd1};
        due_value <= mode == SIGN_MODE ? !below : mode == RELU && below ? 0 : value;
    end
end

// Each plane takes one more bit, so long as the sums and minus the start are from 0 to most.
wire signed [@sum_bits+9:0] raised = total + most;
wire overflowing = planes != 0 && (total >>> sum_bits + planes < -1 || raised >>> sum_bits + planes > 0);
