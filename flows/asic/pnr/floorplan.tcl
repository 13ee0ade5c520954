# The die, its rows and tracks, the macros and the well taps.
source common.tcl
source macros.tcl
source die.tcl
lassign [die_and_core $utilisation_percent] die core
initialize_floorplan -site $site -die_area $die -core_area $core
make_tracks

if {[llength $macros]} { place_macros }
if {$tap_cell ne ""} { tapcell -tapcell_master $tap_cell -endcap_master $tap_cell -distance $tap_distance_um }
write_db after.odb
