// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_ogf (
    clk,
    step,
    first,
    partial,
    p,
    n
);
// On each step W = 2 W + partial; the digit is +1 if W >= 8, -1 if W < -8, else 0; W loses 16 times it.
//
// partial is two's complement, and W starts from zero on a step with first high. From the next clock, the
// digit is on (p, n): 11 is +1, 00 is -1, and 10 is 0. W stays within -8..12, so five bits keep it.

input clk;
input step;
input first;
input [5:0] partial;
output p;
wire p;
output n;
wire n;

wire [4:0] state;
wire [4:0] state_next;
reg [5:0] total;
wire p_next;
wire n_next;

dexgen_register_7 held (
    .clk(clk),
    .enable(step),
    .d({n_next, p_next, state_next}),
    .q({n, p, state})
);

always @(first, partial, state) begin: accumulate
    if (first) begin
        total = partial;
    end
    else begin
        total = ({state, 1'b0} + partial);
    end
end

assign p_next = ((!total[5]) || (total[4] && total[3]));
assign n_next = ((!total[5]) && (total[4] || total[3]));

assign state_next = {(total[4] ^ (p_next == n_next)), total[4-1:0]};

endmodule
