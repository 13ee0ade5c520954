reg seen = 0, first_was_plus = 0, ended = 0;
reg [2:0] due = 0;
wire may_exit = late_bias == 0, nonzero = plus || minus;
wire ends = may_exit && use_end && mode == RELU && !seen && minus;
wire signs = may_exit && use_sign && mode == SIGN_MODE && !seen && nonzero;
wire prunes = may_exit && use_prune && position == prune_at && !seen && !nonzero;
wire skips = may_exit && use_skip && position == skip_at && (seen ? first_was_plus : plus);

always @@(posedge clk) begin
    if (its_digit) begin
        if (!seen) {seen, first_was_plus} <= {nonzero, plus};
        ended <= ends || signs || prunes || skips || position == 0;
        due <= ends ? END : signs ? SIGN : prunes ? PRUNE : skips ? SKIP : FULL;
    end
    if (chosen) {seen, first_was_plus, ended} <= 0;
end

assign bad = {astray, its_digit && ended, its_result && (!ended || out_exit != due)};
