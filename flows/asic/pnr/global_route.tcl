# Routes show the detours that placement could not, so loads and timing are repaired once more.
source common.tcl
source size.tcl
choose_layers
estimate_parasitics -placement
set options {}
if {$is_large} {
  set_timing_derate -late -data 1.08
  set options {-critical_nets_percentage 0 -resistance_aware -res_aware_nets_percentage 100}
}
global_route -congestion_iterations 50 -verbose {*}$options

foreach repair [list "repair_loads $routed_load_margin" repair_setup_and_hold] {
  estimate_parasitics -global_routing
  {*}$repair
  legalise
}
if {$antenna_cell ne ""} { repair_antennas $antenna_cell -iterations 5 -ratio_margin 40 }
check_placement
write_db after.odb
