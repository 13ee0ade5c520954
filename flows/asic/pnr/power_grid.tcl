source common.tcl
add_global_connection -net VDD -pin_pattern {^VDD$} -power
add_global_connection -net VSS -pin_pattern {^VSS$} -ground
global_connect
set_voltage_domain -power VDD -ground VSS
define_pdn_grid -name cells -pins [lindex $straps end 0]

lassign $rail below width
add_pdn_stripe -layer $below -width $width -followpins
foreach strap $straps {
  lassign $strap layer width pitch
  add_pdn_stripe -layer $layer -width $width -pitch $pitch -offset 3
  add_pdn_connect -layers "$below $layer"
  set below $layer
}
pdngen
write_db after.odb
