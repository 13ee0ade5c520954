// Nothing is claimed until started is high. Each later clock may rely on the clock before it.
reg started = 0, sound = 0;
wire [@bits-1:0] broken;
always @@(posedge clk) {started, sound} <= {1'b1, !started || broken == 0};
assign bad = sound ? broken : 0;
