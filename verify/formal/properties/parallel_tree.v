// The planes' sums, shifted and added. That of a sign plane is complemented.
function [@bits-1:0] plain(input [8*@plane_bits-1:0] sums, input integer lowest);
    integer j;
    begin
        plain = sums[7*@plane_bits +: @plane_bits] ^ {@plane_bits{is_signed}};
        for (j = 6; j >= 0; j = j - 1) if (j >= lowest) plain = 2 * plain + sums[j*@plane_bits +: @plane_bits];
    end
endfunction
