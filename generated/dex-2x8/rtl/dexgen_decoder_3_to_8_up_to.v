// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dexgen_decoder_3_to_8_up_to (
    number,
    lines
);
// lines[i] is high where i equals, is below, or is up to number, as the module's name says.

input [2:0] number;
output [7:0] lines;
wire [7:0] lines;

wire [7:0] seed;

assign seed = 8'hfe;

assign lines = (~(seed << number));

endmodule
