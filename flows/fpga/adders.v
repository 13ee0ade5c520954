// A Yosys techmap: each addition becomes a carry chain of its own. Left alone, Yosys merges a tree of additions
// into one sum of many words, and builds that from full adders in LUTs at about twice the size.
(* techmap_celltype = "$add" *)
module carry_chain (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    // A sum's top bit may be the chain's carry out. An ECP5 adds two bits to a cell, so at an even width that saves one.
    localparam OPERAND = A_WIDTH > B_WIDTH ? A_WIDTH : B_WIDTH;
    localparam WIDTH = !A_SIGNED && Y_WIDTH == OPERAND + 1 && OPERAND % 2 == 0 && OPERAND > 4 ? OPERAND : Y_WIDTH;

    wire [WIDTH-1:0] differs, sum, carries;
    \$alu #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(WIDTH))
        _TECHMAP_REPLACE_ (.A(A), .B(B), .CI(1'b0), .BI(1'b0), .X(differs), .Y(sum), .CO(carries));
    assign Y = {carries[WIDTH-1], sum};
endmodule
