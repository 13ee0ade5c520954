
# With the real clock tree. The logic outside has one too, as deep as that of the median flip-flop here.
set latency @latency
set_propagated_clock [get_clocks clk]
set_input_delay -clock clk [expr {@outside * $period + $latency}] $data_inputs
set_output_delay -clock clk [expr {@outside * $period - $latency}] [all_outputs]
