// From the rest and each plane's products: the planes' sums, and those products shifted and added.
localparam P = @plane_bits;
reg [8*P-1:0] sums;
reg signed [@bits-1:0] shifted, plane_products;
reg signed [P+1:0] plane_sum;
reg [8*@bits-1:0] down_to;
reg fits;
integer k;
always @@* begin
    {shifted, fits} = 1;
    for (k = 7; k >= 0; k = k - 1) begin
        plane_products = $signed(products[k*(P+1) +: P+1]);
        shifted = is_signed && k == 7 ? -plane_products : 2 * shifted + plane_products;
        down_to[k*@bits +: @bits] = shifted;
        plane_sum = plane_products + rest;
        sums[k*P +: P] = plane_sum;
        fits = fits && plane_sum[P+1:P] == 0;
    end
end

// What the tree adds to that, which the host takes off the offset. It complements a sign plane's sum.
function [@bits-1:0] excess_of(input [P-1:0] rest);
    excess_of = (is_signed ? 2 ** P - 1 << 7 : rest << 8) - rest;
endfunction
wire [@bits-1:0] tapped = shifted + excess_of(rest);
