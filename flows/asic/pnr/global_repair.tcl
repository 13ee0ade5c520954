# Repairs what the global routes have left of loads, setup and hold, in a flow that stops there.
source common.tcl
source loads.tcl
choose_layers
load_parasitics

# As `legalise`, with a change of its own. The nets that move, here and in later repairs, may take the thick layers.
proc rerouted {change} {
  global_route -start_incremental -resistance_aware
  eval $change
  detailed_placement
  global_route -end_incremental -resistance_aware
}
rerouted strengthen_clocks
repair_all_loads
rerouted {}
load_parasitics

# A long net that is routed again in a full die comes back slower, and OpenROAD then gives up on the whole path.
# So the first repair leaves long nets and their cells alone.
set long [expr {[[$block getCoreArea] maxDXDY] / 6}]
set kept {}
foreach net [$block getNets] {
  set box [$net getTermBBox]
  if {[$net getSigType] eq "SIGNAL" && [$box dx] + [$box dy] > $long} {
    lappend kept $net {*}[lmap pin [$net getITerms] {$pin getInst}]
  }
}
foreach is_kept {1 0} {
  foreach item $kept { $item setDoNotTouch $is_kept }
  repair_setup_and_hold 0.5
}
rerouted {}
check_placement
write_db after.odb
