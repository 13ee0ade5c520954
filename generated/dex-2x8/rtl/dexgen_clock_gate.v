// Written by dexgen, through MyHDL.
/* verilator lint_off LATCH */

`timescale 1ns/1ps

module dexgen_clock_gate (
    clk,
    enable,
    gated
);
// Passes the pulses of clk that begin while enable is high. Each target maps it to its own cell.

input clk;
input enable;
output gated;
wire gated;

reg held;

always @(clk, enable) begin: hold
    if ((!clk)) begin
        held = enable;
    end
end

assign gated = (clk & held);

endmodule
/* verilator lint_on LATCH */
