reg started = 0, waiting = 0;
reg [@bits-1:0] offered = 0;
wire reset_again;
assign rst = !started || reset_again;

always @@(posedge clk) begin
    started <= 1;
    waiting <= !rst && out_valid && !out_ready;
    offered <= {@beat};
end

assign bad = waiting && offered != {@beat};
