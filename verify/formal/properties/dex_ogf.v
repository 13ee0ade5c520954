// The stages before the OGF, as arithmetic: the plane sum and twice what they held back make the OGF's
// partial and what they hold back now. Eight plane sums may be anything in range, and later ones are zero.
// The lanes' offset words are never negative, so rounding down cannot take a partial below -8.
(* hierconn *) wire signed [4:0] \dut.state ;
reg begun = 0, legal = 1;
reg [3:0] planes = 0;
reg [@unit_bits:0] held = 0;
wire [@unit_bits:0] held_next;
wire [@unit_bits+7:0] carried = first ? 0 : 2 * held;
wire signed [@unit_bits+7:0] sum = {{2{partial[5]}}, partial, @unit_bits'b0} + held_next - carried;
wire in_range = !first && planes == 8 ? sum == 0 : -@most_sum <= sum && sum <= @most_sum;

always @@(posedge clk) if (step) begin
    begun <= begun || first;
    legal <= (legal || first) && in_range && $signed(partial) >= -8 && held_next <= @most_held;
    planes <= first ? 1 : planes + (planes < 8);
    held <= held_next;
end

assign bad = begun && legal && (\dut.state < -8 || \dut.state > 12);
