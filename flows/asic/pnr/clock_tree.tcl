# One tree to the clock gates and free-running registers, and one behind each gate, balanced against each other.
source common.tcl
choose_layers
estimate_parasitics -placement
repair_clock_inverters
clock_tree_synthesis -buf_list $clock_buffers -root_buf [lindex $clock_buffers 0] \
  -sink_clustering_enable -repair_clock_nets -dont_use_dummy_load -apply_ndr none
detailed_placement
write_db after.odb
