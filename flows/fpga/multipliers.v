// A Yosys techmap for designs without DSPs: a product is a binary tree of carry chains over its partial products.
// Yosys's own multiplier is built from full adders in LUTs, and is larger.
(* techmap_celltype = "$mul" *)
module product (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    localparam SIGNED_WIDTH = A_SIGNED ? A_WIDTH : A_WIDTH + 1;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    wire _TECHMAP_FAIL_ = B_WIDTH < 2;
    wire [SIGNED_WIDTH-1:0] a = A;
    wire signed [SIGNED_WIDTH+B_WIDTH-1:0] whole;
    \$__rows #(.A_WIDTH(SIGNED_WIDTH), .ROWS(B_WIDTH), .B_SIGNED(B_SIGNED)) rows (.A(a), .B(B), .Y(whole));
    assign Y = whole;
endmodule

// Y = A * B, with A signed. A single row is never negated here: the adder above it subtracts instead.
module \$__rows (A, B, Y);
    parameter A_WIDTH = 1, ROWS = 1, B_SIGNED = 0;
    localparam HIGH = ROWS / 2, LOW = ROWS - HIGH;
    input signed [A_WIDTH-1:0] A;
    input [ROWS-1:0] B;
    output signed [A_WIDTH+ROWS-1:0] Y;

    generate if (ROWS == 1) begin
        assign Y = $signed(A & {A_WIDTH{B}});
    end else begin
        wire [A_WIDTH+LOW-1:0] low;
        wire signed [A_WIDTH+HIGH-1:0] high;
        wire signed [A_WIDTH-1:0] overlap = low[A_WIDTH+LOW-1:LOW];
        \$__rows #(.A_WIDTH(A_WIDTH), .ROWS(LOW), .B_SIGNED(0)) lower (.A(A), .B(B[LOW-1:0]), .Y(low));
        \$__rows #(.A_WIDTH(A_WIDTH), .ROWS(HIGH), .B_SIGNED(B_SIGNED)) upper (.A(A), .B(B[ROWS-1:LOW]), .Y(high));
        assign Y[LOW-1:0] = low[LOW-1:0];
        if (B_SIGNED && HIGH == 1) assign Y[A_WIDTH+ROWS-1:LOW] = overlap - high;
        else assign Y[A_WIDTH+ROWS-1:LOW] = overlap + high;
    end endgenerate
endmodule
