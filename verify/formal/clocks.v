// With clk held high and each clock gate an AND, a clock pin is high on just the clocks that reach it.
module \$dff (CLK, D, Q);
    parameter WIDTH = 1, CLK_POLARITY = 1;
    input CLK;
    input [WIDTH-1:0] D;
    output [WIDTH-1:0] Q;
    wire _TECHMAP_FAIL_ = !CLK_POLARITY;
    \$ff #(.WIDTH(WIDTH)) _TECHMAP_REPLACE_ (.D(CLK ? D : Q), .Q(Q));
endmodule

module \$dlatch (EN, D, Q);
    parameter WIDTH = 1, EN_POLARITY = 1;
    input EN;
    input [WIDTH-1:0] D;
    output [WIDTH-1:0] Q;
    \$ff #(.WIDTH(WIDTH)) _TECHMAP_REPLACE_ (.D(EN == EN_POLARITY ? D : Q), .Q(Q));
endmodule
