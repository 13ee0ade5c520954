// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_exits_end_sign_prune_skip (
    p,
    n,
    position,
    seen,
    seen_plus,
    allowed,
    mode,
    last,
    reason,
    use_end,
    use_sign,
    use_prune,
    prune_at,
    use_skip,
    skip_at
);
// Whether the digit (p, n) of weight 2**position ends its transaction, and why.
//
// In order of priority: END or sign, prune, skip, and the last digit. seen and seen_plus tell of the
// digits before this one: that one was nonzero, and that the first such was +1.

input p;
input n;
input [4:0] position;
input seen;
input seen_plus;
input allowed;
input [1:0] mode;
output last;
reg last;
output [2:0] reason;
reg [2:0] reason;
input use_end;
input use_sign;
input use_prune;
input [4:0] prune_at;
input use_skip;
input [4:0] skip_at;

wire end_fires;
wire sign_fires;
wire prune_fires;
wire skip_fires;

assign end_fires = (allowed && use_end && (mode == 1) && (!seen) && (!p) && (!n));

assign sign_fires = (allowed && use_sign && (mode == 2) && (!seen) && (p == n));

assign prune_fires = (allowed && use_prune && (position == prune_at) && (!seen) && (p != n));

assign skip_fires = (allowed && use_skip && (position == skip_at) && (seen_plus || ((!seen) && p && n)));

always @(end_fires, position, prune_fires, sign_fires, skip_fires) begin: choose
    last = (end_fires || sign_fires || prune_fires || skip_fires || (position == 0));
    if (end_fires) begin
        reason = 1;
    end
    else if (sign_fires) begin
        reason = 2;
    end
    else if (prune_fires) begin
        reason = 3;
    end
    else if (skip_fires) begin
        reason = 4;
    end
    else begin
        reason = 0;
    end
end

endmodule
