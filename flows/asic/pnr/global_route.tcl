source common.tcl
choose_layers
set_propagated_clock [all_clocks]
estimate_parasitics -placement
global_route -congestion_iterations 50 -verbose
write_db after.odb
