# Slew and load on the nets that OpenROAD's own repair passes over: clocks, and those that the constraints hold constant.

proc overloaded_nets {kind} {
  with_output_to_variable report { report_check_types -max_slew -max_capacitance -violators }
  lsort -unique [lmap {_ name} [regexp -all -inline -line {^(\S+) .*\(VIOLATED\)} $report] {
    set pin [$::block findBTerm $name]
    set net [[expr {$pin eq "NULL" ? [$::block findITerm $name] : $pin}] getNet]
    if {[$net getSigType] ne $kind} { continue }
    set net
  }]
}

proc drive_resistance {cell port} { get_property [$cell find_liberty_port $port] drive_resistance }

# Each overloaded clock gets the smallest driver that does the same with a third less resistance, if there is one.
proc strengthen_clocks {} {
  foreach net [overloaded_nets CLOCK] {
    set pin [$net getFirstOutput]
    if {$pin eq "NULL"} { continue }
    set cell [lindex [get_lib_cells [[[$pin getInst] getMaster] getName]] 0]
    set port [[$pin getMTerm] getName]
    sta::make_equiv_cells [$cell liberty_library]
    set stronger [lmap other [sta::find_equiv_cells $cell] {
      if {[get_name $other] in $::dont_use} { continue }
      if {3 * [drive_resistance $other $port] > 2 * [drive_resistance $cell $port]} { continue }
      list [get_property $other area] [get_name $other]
    }]
    if {[llength $stronger]} {
      [$pin getInst] swapMaster [[ord::get_db] findMaster [lindex [lsort -real -index 0 $stronger] 0 1]]
    }
  }
}

# The last repair of signals, with the test enable and its buffers among them.
proc repair_all_loads {} {
  # Only an estimate from the placement lets OpenROAD's repairs follow a change of cell that they did not make.
  estimate_parasitics -placement
  load_parasitics
  set held [expr {[llength [overloaded_nets SIGNAL]] ? [get_ports -quiet test_enable] : ""}]
  foreach port $held { unset_case_analysis $port }
  repair_loads 10
  foreach port $held { set_case_analysis 0 $port }
}
