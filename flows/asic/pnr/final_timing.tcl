# Times the layout, measures it, and writes it out.
source common.tcl
load_parasitics
if {![check_setup -verbose -unconstrained_endpoints -no_clock -loops]} {
  error "some end points are not constrained"
}
report_checks -path_delay min_max -format full_clock_expanded -digits 3 -fields {slew capacitance fanout} > timing.txt
report_check_types -max_slew -max_capacitance -violators -digits 3 >> timing.txt
report_clock_latency -digits 3 >> timing.txt

metric slack_ns [sta::worst_slack -max]
metric hold_slack_ns [sta::worst_slack -min]
metric electrical_violations [expr {[sta::max_slew_violation_count] + [sta::max_capacitance_violation_count]}]
# A latch that borrows time has a slack of zero by definition, so this can say more about the margin.
set paths [find_timing_paths -path_delay max -to [all_registers -edge_triggered -data_pins] -sort_by_slack]
metric register_slack_ns [expr {[[lindex $paths 0] slack] * 1e9}]
metric die_um [ord::dbu_to_microns [[$block getDieArea] dx]]

set table [open cells.txt w]
foreach cell [$block getInsts] {
  set kind [[$cell getMaster] getName]
  if {![string match $filler_cells $kind]} {
    set box [$cell getBBox]
    set corners [lmap side {xMin yMin xMax yMax} {ord::dbu_to_microns [$box $side]}]
    puts $table "[$cell getName] $kind $corners"
  }
}
close $table
write_def layout.def
write_verilog -remove_cells [list $filler_cells $tap_cell] netlist.v
