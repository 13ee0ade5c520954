// A memory beside its tiling of macros. From the first read on, their outputs must be equal and known on every clock.
`timescale 1ns/1ps
module bench;
  reg clk = 0, enable = 0, write = 0, read = 0, has_read = 0;
  reg [@address_bits-1:0] address = 0, other = 0;
  reg [@width-1:0] d = 0;
  reg [(@width+7)/8-1:0] byte_enable = -1;
  wire [@width-1:0] wanted, q;
  integer seed = @seed, reads = 0, wrong = 0, i, j;

  @name plain (.clk(clk), @ports, .d(d), .q(wanted));
  dexgen_tiled tiled (.clk(clk), @ports, .d(d), .q(q));

  task tick;
    begin
      for (j = 0; j < @width; j = j + 32) d = {d, $random(seed)};
      #50 if (has_read && (q !== wanted || ^q === 1'bx)) wrong = wrong + 1;
      clk = 1;
      if (@two_ports ? read : enable && !write) begin
        has_read = 1;
        reads = reads + 1;
      end
      #50 clk = 0;
    end
  endtask

  task sweep(input writing);
    for (i = 0; i < @words; i = i + 1) begin
      {enable, write, read} = {1'b1, writing, !writing};
      address = i;
      other = i;
      tick;
    end
  endtask

  initial begin
    sweep(1);
    sweep(0);
    for (i = 0; i < @clocks; i = i + 1) begin
      {enable, write, read} = $random(seed);
      if ($random(seed) & 1) address = {$random(seed)} % @words;
      other = {$random(seed)} % @words;
      if (write && other == address) read = 0;
      for (j = 0; j < @width; j = j + 256) byte_enable = {byte_enable, $random(seed)};
      tick;
    end
    sweep(0);
    tick;
    $display("READS %0d WRONG %0d", reads, wrong);
    $finish;
  end
endmodule
