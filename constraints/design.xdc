# Written by dexgen, for an out-of-context run. One clock, and no path is waived.
create_clock -name clk -period @period [get_ports clk]

# The logic outside gets a fifth of the clock on either side.
set_input_delay -clock clk [expr {0.2 * @period}] [get_ports -filter {DIRECTION == IN && NAME != clk}]
set_output_delay -clock clk [expr {0.2 * @period}] [all_outputs]
