# Routes what has no wires yet, adds diodes where a wire would gather too much charge, and reports what is left.
detailed_route -output_drc violations.txt -verbose 1
for {set round 0} {$antenna_cell ne "" && $round < 5 && [check_antennas]} {incr round} {
  repair_antennas $antenna_cell -ratio_margin 30
  detailed_route -output_drc violations.txt -verbose 1
}
if {![design_is_routed]} { error "some nets have no wires" }
metric drc_violations [detailed_route_num_drvs]
metric antenna_violations [check_antennas]
check_placement
