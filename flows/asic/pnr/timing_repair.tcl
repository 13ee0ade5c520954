source common.tcl
set_propagated_clock [all_clocks]
estimate_parasitics -placement

# The margin is taken as delay, not as slack: a latch that borrows time has none, however early its data comes.
set_timing_derate -late -data [expr {1 + $setup_margin / [get_property [lindex [all_clocks] 0] period]}]
repair_timing -setup -repair_tns 100 -skip_last_gasp -verbose
repair_timing -hold -hold_margin $hold_margin -max_buffer_percent 50 -verbose
detailed_placement
check_placement
write_db after.odb
