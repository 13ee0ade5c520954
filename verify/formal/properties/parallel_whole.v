// The reference: shift and add, from the top plane down, for each bank.
assign x_valid = sending, cfg_is_signed = is_signed;
reg [8*(@plane_bits+1)-1:0] products = 0;
reg [@plane_bits-1:0] rest = 0;
wire [8*L-1:0] row = rows >> 8 * L * x_step;
reg [L-1:0] plane;
integer i, j;
always @@(posedge clk) if (x_valid) begin
    rest <= rest_of(row);
    for (j = 0; j < 8; j = j + 1) begin
        for (i = 0; i < L; i = i + 1) plane[i] = x_bits[8 * i + j];
        products[j*(@plane_bits+1) +: @plane_bits+1] <= products_of(plane, row);
    end
end

@planes
reg signed [BITS-1:0] excess;
integer bank;
always @@* begin
    excess = 0;
    for (bank = BANKS - 1; bank >= 0; bank = bank - 1) excess = excess + excess_of(rest_of(rows[8*L*bank +: 8*L]));
end
assign filter_offsets = closing - excess;
wire wrong = t == LAST && out_value != due;

// The tree is given just what its lemma is about, and so is known to answer as that says.
(* hierconn *) wire \dut.taps.is_signed ;
(* hierconn *) wire [8*P-1:0] \dut.taps.group_0 ;
(* hierconn *) wire [P+7:0] \dut.taps.sum_0 ;
wire tapping = turn < BANKS && phase == DEPTH - 1;
wire missummed = tapping && (!fits || \dut.taps.group_0 != sums || \dut.taps.is_signed != is_signed);
reg as_proved = 1;
reg signed [BITS-1:0] added = 0;
always @@(posedge clk) if (tapping) begin
    product <= product + shifted;
    added <= added + tapped;
    if (\dut.taps.sum_0 != tapped) as_proved <= 0;
end

// Steps for the solver, proved like the result.
wire signed [32:0] offset_added = closing - excess + added;
wire misadded = t == LAST && added != product + excess, misoffset = t == LAST && offset_added != closing + product;
assign bad = {as_proved && wrong, misoffset, misadded, missummed, untimely};
