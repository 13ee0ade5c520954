// The digits so far as a number, and after each any digits that could follow it.
reg signed [@bits-1:0] so_far = 0;
reg is_zero = 0, is_one = 0;
wire [@bits-1:0] rest_plus, rest_minus, weight = 1'b1 << position, span = ~({@bits{1'b1}} << position);
wire signed [@bits-1:0] with_this = plus ? so_far + weight : minus ? so_far - weight : so_far;
wire signed [@bits-1:0] bias = late_bias, whole = with_this + (rest_plus & span) - (rest_minus & span) + bias;
wire signed [@bits-1:0] due = mode == SIGN_MODE ? whole > 0 : mode == RELU && whole < 0 ? 0 : whole;

always @@(posedge clk) begin
    if (its_digit) {so_far, is_zero, is_one} <= {with_this, due == 0, due == 1};
    if (chosen) so_far <= 0;
end

function is_right(input [2:0] reason, input [@bits-2:0] value);
    is_right = reason != END && reason != SIGN || is_zero && value == 0 || is_one && value == 1;
endfunction

(* hierconn *) wire \dut.controller.seen ;
(* hierconn *) wire [2:0] \dut.controller.why ;
(* hierconn *) wire [@bits-2:0] \dut.controller.committed , \dut.controller.value_next ;
wire too_soon = current && running && !\dut.controller.seen && (so_far != 0 || \dut.controller.committed != 0);
wire wrong_inside = current && done && !is_right(\dut.controller.why , \dut.controller.value_next );
assign bad = {astray, too_soon, wrong_inside, its_result && !is_right(out_exit, out_value)};
