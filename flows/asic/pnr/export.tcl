# Measures the layout and writes it out.
source common.tcl
metric die_um [lmap side {dx dy} {ord::dbu_to_microns [[$block getDieArea] $side]}]

set table [open cells.txt w]
foreach cell [$block getInsts] {
  set kind [[$cell getMaster] getName]
  if {![llength [lmap pattern $filler_cells {if {![string match $pattern $kind]} continue}]]} {
    set box [$cell getBBox]
    set corners [lmap side {xMin yMin xMax yMax} {ord::dbu_to_microns [$box $side]}]
    puts $table "[$cell getName] $kind $corners"
  }
}
close $table
write_def layout.def
write_verilog -remove_cells [concat $filler_cells $tap_cell $antenna_cell] netlist.v
