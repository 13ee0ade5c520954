# Written by dexgen. One clock, and no path is waived.
set period @period
create_clock -name clk -period $period [get_ports clk]
set_clock_uncertainty -setup [expr {0.025 * $period}] [get_clocks clk]
set_clock_transition [expr {0.02 * $period}] [get_clocks clk]

# The logic outside gets a fifth of the clock on either side.
set data_inputs [lsearch -inline -all -not -exact [all_inputs] [get_ports clk]]
set_input_delay -clock clk [expr {@outside * $period}] $data_inputs
set_output_delay -clock clk [expr {@outside * $period}] [all_outputs]
set_driving_cell -lib_cell @driver $data_inputs
set_load @load [all_outputs]
