// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_decoder_5_to_21_equal (
    number,
    lines
);
// lines[i] is high where i equals, is below, or is up to number, as the module's name says.

input [4:0] number;
output [20:0] lines;
wire [20:0] lines;

wire [20:0] seed;

assign seed = 21'h1;

assign lines = (seed << number);

endmodule
