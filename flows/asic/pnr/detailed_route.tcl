source common.tcl
choose_layers
detailed_route -output_drc violations.txt -verbose 1
if {![design_is_routed]} { error "some nets have no wires" }
metric drc_violations [detailed_route_num_drvs]
metric antenna_violations [check_antennas]

filler_placement $filler_cells
global_connect
check_placement
foreach net {VDD VSS} { check_power_grid -net $net }
write_db after.odb
