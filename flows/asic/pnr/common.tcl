# What every step starts from: the settings, the library, the design so far and its constraints.
source settings.tcl
read_liberty cells.lib
if {[file exists before.odb]} {
  read_db before.odb
} else {
  read_lef technology.lef
  read_lef cells.lef
  read_verilog netlist.v
  link_design $top
}
read_sdc design.sdc
set block [ord::get_db_block]

proc metric {name value} { puts "METRIC $name $value" }

foreach layer [[ord::get_db_tech] getLayers] {
  if {[$layer getRoutingLevel]} {
    # The LEF gives ohms a square; the library's unit is the kilohm.
    set per_um [expr {[$layer getResistance] / [ord::dbu_to_microns [$layer getWidth]] / 1000}]
    set_layer_rc -layer [$layer getName] -resistance $per_um -capacitance $wire_ff_per_um
  }
}
set_wire_rc -signal -layer $signal_wire_layer
set_wire_rc -clock -layer $clock_wire_layer

proc choose_layers {} {
  set_routing_layers -signal $::signal_layers -clock $::clock_layers
  foreach {layers share} $::reserved_tracks { set_global_routing_layer_adjustment $layers $share }
}

proc repair_loads {margin_percent} { repair_design -slew_margin $margin_percent -cap_margin $margin_percent }

proc repair_setup_and_hold {} {
  # The margin is taken as delay, not as slack: a latch that borrows time has none, however early its data comes.
  set_timing_derate -late -data [expr {1 + $::setup_margin / [get_property [lindex [all_clocks] 0] period]}]
  repair_timing -setup -repair_tns 100 -skip_last_gasp -verbose
  repair_timing -hold -hold_margin $::hold_margin -max_buffer_percent 50 -verbose
}

# The wires as they are known so far.
proc load_parasitics {} {
  switch $::parasitics {
    extracted { read_spef layout.spef }
    routes { estimate_parasitics -global_routing }
    placement { estimate_parasitics -placement }
  }
}
