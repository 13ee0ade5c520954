# Times netlist.v under design.sdc, and prints each figure on a line that starts with METRIC.

proc least_slack {args} {
  set worst {}
  foreach path [find_timing_paths -path_delay max {*}$args] {
    if {$worst eq {} || [$path slack] < [$worst slack]} { set worst $path }
  }
  return $worst
}

# Old releases of OpenSTA carry on after an error, so all of it is one procedure, which an error ends.
proc analyse {} {
  read_liberty cells.lib
  foreach file [lsort [glob -nocomplain macro_*.lib]] { read_liberty $file }
  read_verilog netlist.v
  link_design @top
  read_sdc design.sdc
  # Recent releases of OpenSTA leave out a library's default wire-load model unless it is named.
  set wire_load [read [open wire_load.txt]]
  if {$wire_load ne ""} { set_wire_load_model -name $wire_load }
  set_timing_derate -late -data @derate
  if {![check_setup -verbose -no_input_delay -no_output_delay -no_clock -loops]} {
    error "some paths are not constrained"
  }
  report_checks -path_delay max -digits 3 -fields {slew capacitance fanout} > timing.txt

  set worst [least_slack]
  puts "METRIC slack_ns [expr {[$worst slack] * 1e9}]"
  # Paths into latches and clock gates can have half a clock, so their slack says little of the clock rate.
  if {[$worst slack] * 1e9 >= -@rounding_ns} {
    set worst [least_slack -to [concat [all_registers -edge_triggered -data_pins] [all_outputs]]]
  }
  foreach point [get_property $worst points] {
    set pin [$point pin]
    if {[$pin is_driver]} {
      set cell [expr {[$pin is_top_level_port] ? "port" : [get_property [$pin instance] ref_name]}]
      puts "POINT [get_full_name $pin] $cell [expr {[$point arrival] * 1e9}]"
    }
  }
  puts "METRIC startpoint [get_full_name [get_property $worst startpoint]]"
  puts "METRIC endpoint [get_full_name $pin]"
  puts "METRIC path_slack_ns [expr {[$worst slack] * 1e9}]"
}

if {[catch analyse message]} { puts "Error: $message" }
