source common.tcl
source size.tcl
if {!$is_large} {
  estimate_parasitics -placement
  # Clock-tree synthesis has moved the clock gates, and so stretched their enables.
  repair_loads $routed_load_margin
  repair_setup_and_hold
  detailed_placement
}
check_placement
write_db after.odb
