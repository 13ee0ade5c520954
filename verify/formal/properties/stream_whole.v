// The reference: shift and add, from any top plane down.
(* anyconst *) reg [2:0] top;
assign x_valid = sending && x_step <= top, x_negative = is_signed && x_step == top;

reg signed [BITS-1:0] products = 0;
wire signed [BITS-1:0] rest = rest_of(rows), offered = products_of(x_bits, rows);
always @@(posedge clk) if (x_valid) begin
    products <= offered;
    product <= x_negative ? -offered : 2 * product + offered;
end

// The other planes' offsets are anything, so once an exit is enabled the output may leave on any plane.
reg enabled = 0;
always @@(posedge clk) if (cfg_valid) enabled <= @enabled;
assign filter_start = -rest, filter_offsets[32:0] = closing + rest - (1 << @width);
wire wrong = t == LAST && out_exit == 0 && out_value != due;
wire cut_short = t == LAST && out_exit != 0 && !enabled;

// What the proof of END and sign takes for granted of each plane's sum.
(* hierconn *) wire \dut.filter_0.active ;
(* hierconn *) wire [@width-9:0] \dut.filter_0.beat_q ;
(* hierconn *) wire signed [@width:0] \dut.filter_0.accumulate_total ;
wire wanted = adding && \dut.filter_0.active ;
wire signed [BITS-1:0] plus = products_of(~rows[7*L +: L], rows), minus = -products_of(rows[7*L +: L], rows);
wire missummed = wanted && \dut.filter_0.beat_q != products + rest;
wire out_of_bounds = adding && (products < -minus || products > plus)
    || t == 0 && (minus > rest || rest + plus >= 1 << @width - 8);

wire misadded = wanted && \dut.filter_0.accumulate_total + rest != product;  // A step for the solver.
assign bad = {wrong, cut_short, misadded, out_of_bounds, missummed, untimely};
