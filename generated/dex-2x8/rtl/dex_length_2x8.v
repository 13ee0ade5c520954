// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_length_2x8 (
    last_group,
    top_position,
    spare_levels
);
// From the active groups: the first digit's exponent, and the second-stage levels they do not need.

input last_group;
output [4:0] top_position;
reg [4:0] top_position;
output spare_levels;
reg spare_levels;

always @(last_group) begin: look_up
    case (last_group)
        0: top_position = 18;
        default: top_position = 19;
    endcase
    case (last_group)
        0: spare_levels = 1;
        default: spare_levels = 0;
    endcase
end

endmodule
