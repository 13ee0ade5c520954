# Times the layout at every corner.
source common.tcl
load_parasitics
if {![check_setup -verbose -unconstrained_endpoints -no_clock -loops]} {
  error "some end points are not constrained"
}

proc least_slack_ns {args} {
  set slacks [lmap path [find_timing_paths {*}$args] {$path slack}]
  return [expr {1e9 * [tcl::mathfunc::min {*}$slacks]}]
}

set registers [all_registers -edge_triggered -data_pins]
foreach corner $corners {
  metric $corner.slack_ns [least_slack_ns -corner $corner -path_delay max]
  metric $corner.hold_slack_ns [least_slack_ns -corner $corner -path_delay min]
  # A latch that borrows time has a slack of zero by definition, so this can say more about the margin.
  metric $corner.register_slack_ns [least_slack_ns -corner $corner -path_delay max -to $registers]
}
metric electrical_violations [expr {[sta::max_slew_violation_count] + [sta::max_capacitance_violation_count]}]

report_checks -path_delay min_max -format full_clock_expanded -digits 3 -fields {slew capacitance fanout} > timing.txt
report_check_types -max_slew -max_capacitance -violators -digits 3 >> timing.txt
report_clock_latency -digits 3 >> timing.txt
