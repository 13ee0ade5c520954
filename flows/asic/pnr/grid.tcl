# Rails along the rows, straps above them, and a way down from the straps to each macro's power pins.
foreach pin $power_pins { add_global_connection -net VDD -pin_pattern "^$pin\$" -power }
foreach pin $ground_pins { add_global_connection -net VSS -pin_pattern "^$pin\$" -ground }
global_connect
set_voltage_domain -power VDD -ground VSS
define_pdn_grid -name cells -pins [lindex $straps end 0]

lassign $rail below width
add_pdn_stripe -grid cells -layer $below -width $width -followpins
foreach strap $straps {
  lassign $strap layer width pitch
  add_pdn_stripe -grid cells -layer $layer -width $width -pitch $pitch -offset [expr {max(3, 2 * $width)}]
  add_pdn_connect -grid cells -layers "$below $layer"
  set below $layer
}

if {[lsearch -exact [lmap cell [[ord::get_db_block] getInsts] {$cell isBlock}] 1] >= 0} {
  define_pdn_grid -name macros -macro -default -halo {2 2 2 2} -grid_over_boundary
  foreach strap $macro_straps {
    lassign $strap layer width pitch
    add_pdn_stripe -grid macros -layer $layer -width $width -pitch $pitch -offset [expr {max(3, 2 * $width)}]
  }
  foreach below [lrange $macro_power_layers 0 end-1] above [lrange $macro_power_layers 1 end] {
    add_pdn_connect -grid macros -layers "$below $above"
  }
}
