// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_decoder_1_to_2_up_to (
    number,
    lines
);
// lines[i] is high where i equals, is below, or is up to number, as the module's name says.

input number;
output [1:0] lines;
wire [1:0] lines;

wire [1:0] seed;

assign seed = 2'h2;

assign lines = (~(seed << number));

endmodule
