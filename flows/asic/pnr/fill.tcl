source common.tcl
filler_placement $filler_cells
global_connect
check_placement
foreach net {VDD VSS} { check_power_grid -net $net }
write_db after.odb
