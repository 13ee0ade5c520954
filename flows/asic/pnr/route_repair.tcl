# Repairs what the extracted wires have left of loads, setup and hold, and routes again the nets that this changes.
source common.tcl
source loads.tcl
choose_layers

proc pins_of {net} {
  lsort [lmap pin [$net getITerms] {
    set cell [$pin getInst]
    list [[$cell getMaster] getName] [[$pin getMTerm] getName] [$cell getLocation] [$cell getOrient]
  }]
}
proc unroute {net} {
  if {[$net getWire] ne "NULL"} { odb::dbWire_destroy [$net getWire] }
  $net clearGuides
}

foreach net [$block getNets] {
  if {![$net isSpecial]} { set routed([$net getName]) [pins_of $net] }
}
load_parasitics
strengthen_clocks
# While every net has wires, OpenROAD would buffer along the global routes, which detailed routing has left behind.
unroute [$block findNet clk]
# A net keeps its extracted parasitics until a repair changes it, and is then estimated from its placement.
repair_all_loads
repair_setup_and_hold 0.5
detailed_placement

foreach net [$block getNets] {
  set name [$net getName]
  if {![$net isSpecial] && (![info exists routed($name)] || $routed($name) ne [pins_of $net])} { unroute $net }
}
global_route -congestion_iterations 50 -allow_congestion -verbose
source wires.tcl
write_db after.odb
