# One tree to the clock gates and free-running registers, and one behind each gate, balanced against each other.
source common.tcl
choose_layers
estimate_parasitics -placement
repair_clock_inverters
clock_tree_synthesis -buf_list $clock_buffers -root_buf [lindex $clock_buffers 0] \
  -sink_clustering_enable -repair_clock_nets -dont_use_dummy_load -apply_ndr none
detailed_placement
write_db after.odb

set_propagated_clock [all_clocks]
estimate_parasitics -placement
set pins [all_registers -edge_triggered -data_pins]
set ends [find_timing_paths -path_delay max -to $pins -group_path_count [llength $pins]]
set arrivals [lsort -real [lmap end $ends {$end target_clk_delay}]]
metric clock_latency_ns [format %.3f [expr {1e9 * [lindex $arrivals [expr {[llength $arrivals] / 2}]]}]]
