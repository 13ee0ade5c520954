# What every step starts from: the settings, the libraries, the design so far and its constraints.
source settings.tcl
define_corners {*}$corners
foreach corner $corners {
  foreach file [lsort [glob $corner/*.lib]] { read_liberty -corner $corner $file }
}
if {[file exists before.odb]} {
  read_db before.odb
} else {
  foreach file [lsort -dictionary [glob *.lef]] { read_lef $file }
  read_verilog netlist.v
  link_design $top
}
read_sdc design.sdc
set_cmd_units -time ns -capacitance fF -resistance kOhm -distance um
if {[llength $dont_use]} { set_dont_use $dont_use }
set block [ord::get_db_block]

# Slew and load are kept this many percent under the library's limits, after placement and after global routing.
set placed_load_margin 50
set routed_load_margin 30

proc metric {name value} { puts "METRIC $name $value" }

foreach layer [[ord::get_db_tech] getLayers] {
  if {[$layer getRoutingLevel]} {
    # The LEF gives ohms a square.
    set per_um [expr {[$layer getResistance] / [ord::dbu_to_microns [$layer getWidth]] / 1000}]
    set_layer_rc -layer [$layer getName] -resistance $per_um -capacitance $wire_ff_per_um
  }
}
set_wire_rc -signal -layer $signal_wire_layer
set_wire_rc -clock -layer $clock_wire_layer

proc choose_layers {} {
  set_routing_layers -signal $::signal_layers -clock $::clock_layers
  foreach reserved $::reserved_tracks { set_global_routing_layer_adjustment {*}$reserved }
}

proc repair_loads {margin_percent} { repair_design -slew_margin $margin_percent -cap_margin $margin_percent }

proc repair_setup_and_hold {{share 1.0}} {
  # The margin is taken as delay, not as slack: a latch that borrows time has none, however early its data comes.
  set period [get_property [lindex [all_clocks] 0] period]
  set_timing_derate -late -data [expr {1 + $share * $::setup_margin_ns / $period}]
  repair_timing -setup -repair_tns 100 -skip_last_gasp -verbose
  repair_timing -hold -hold_margin [expr {$share * $::hold_margin_ns}] -max_buffer_percent 50 -verbose
}

# Moves what a repair has added onto the rows, and finds global routes for the nets that this changes.
proc legalise {} {
  global_route -start_incremental
  detailed_placement
  global_route -end_incremental
}

# The wires as they are known so far.
proc load_parasitics {} {
  switch $::parasitics {
    extracted { foreach corner $::corners { read_spef -corner $corner layout.spef } }
    routes { estimate_parasitics -global_routing }
    placement { estimate_parasitics -placement }
  }
}
