// A result is known by its count of digits, which can be any. Clocks count only while nothing outside stalls.
reg [5:0] cycles = 0, waited = 0;

always @@(posedge clk) begin
    if (its_digit) cycles <= cycles + 1;
    if (chosen) cycles <= @online_delay;
    waited <= !rst && owed != 0 && !leaves && out_ready && (x_valid || plane == 0) ? waited + 1 : 0;
end

wire unasked = started && out_valid && owed == 0;
wire swallowed = owed == 3;
wire wrong_one = its_result && out_cycles != cycles;
wire overdue = waited > @patience;
(* hierconn *) wire [5:0] \dut.controller.count ;
wire miscounted = under_way && cycles != \dut.controller.count ;
assign bad = {astray, miscounted, unasked, swallowed, wrong_one, overdue};
