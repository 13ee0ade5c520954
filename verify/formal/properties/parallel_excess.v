wire is_signed;
wire [8*(@plane_bits+1)-1:0] products;
wire [@plane_bits-1:0] rest;
@planes
@tree
// Steps for the solver, proved like the rest: the same holds down to each plane.
reg [@bits-1:0] excess;
reg [7:0] misshifted;
integer n;
always @@* begin
    excess = is_signed ? 2 ** P - 1 - rest : rest;
    for (n = 7; n >= 0; n = n - 1) begin
        if (n < 7) excess = 2 * excess + rest;
        misshifted[7 - n] = plain(sums, n) != down_to[n*@bits +: @bits] + excess;
    end
end
assign bad = fits ? {plain(sums, 0) != tapped, excess != excess_of(rest), misshifted} : 0;
