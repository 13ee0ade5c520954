// Written by dexgen, through MyHDL.

`timescale 1ns/1ps

module dex_sequencer (
    clk,
    rst,
    cfg_valid,
    cfg_ready,
    w_valid,
    w_ready,
    x_valid,
    x_ready,
    out_valid,
    out_ready,
    stop,
    configure,
    write,
    launch,
    load,
    live,
    plane,
    steps,
    firsts,
    deliver
);
// Launches transactions, sends zero planes after the eight real ones, and stops everything on stop.
//
// steps[i] is high when a plane is due at: 0 stage 1, 1 the second-stage tree, 2 the OGF, 3 the controller.
// firsts[i] says that it is its transaction's first. A stalled plane leaves a gap that moves down the
// pipeline. If a transaction ends before its eighth plane, the rest are still taken, and dropped.

input clk;
input rst;
input cfg_valid;
output cfg_ready;
wire cfg_ready;
input w_valid;
output w_ready;
wire w_ready;
input x_valid;
output x_ready;
wire x_ready;
output out_valid;
reg out_valid;
input out_ready;
input stop;
output configure;
wire configure;
output write;
wire write;
output launch;
wire launch;
output load;
wire load;
output live;
wire live;
output [2:0] plane;
reg [2:0] plane;
output [3:0] steps;
reg [3:0] steps;
output [3:0] firsts;
reg [3:0] firsts;
output deliver;
wire deliver;

reg configured;
reg running;
reg done;
reg flushed;
wire idle;
wire take;
wire push;

assign idle = ((!running) && (plane == 0));
assign live = ((!running) || (plane != 0));
assign deliver = (done && (!out_valid));

assign w_ready = idle;
assign cfg_ready = (idle && (!done));
assign x_ready = ((plane != 0) || (idle && configured && (!(done && out_valid)) && (!cfg_valid) && (!w_valid)));

assign configure = (cfg_valid && cfg_ready);
assign write = (w_valid && w_ready);
assign take = (x_valid && x_ready);

assign launch = (take && (plane == 0));
assign push = ((take && (running || (plane == 0))) || (!live));
assign load = ((take && (running || (plane == 0))) || ((!live) && (!flushed)));

always @(posedge clk) begin: advance
    if (take) begin
        plane <= (plane + 1);
    end
    if (configure) begin
        configured <= 1'b1;
    end
    flushed <= (!live);
    running <= (launch || (running && (!stop)));
    done <= (stop || (done && (!deliver)));
    out_valid <= (deliver || (out_valid && (!out_ready)));
    steps <= stop ? 0 : {steps[3-1:0], push};
    firsts <= {firsts[3-1:0], launch};
    if (rst) begin
        plane <= 0;
        configured <= 1'b0;
        running <= 1'b0;
        done <= 1'b0;
        out_valid <= 1'b0;
        steps <= 0;
        firsts <= 0;
    end
end

endmodule
