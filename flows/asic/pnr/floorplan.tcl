# A square die, large enough for the cells and for the pins around its edge.
source common.tcl
set for_cells [expr {sqrt([rsz::design_area] * 1e12 * 100 / $utilisation_percent)}]
set for_pins [expr {[llength [$block getBTerms]] * $pin_pitch / 4}]
set far [expr {$core_margin + max($for_cells, $for_pins, 30)}]
set edge [expr {$far + $core_margin}]
initialize_floorplan -site $site -die_area "0 0 $edge $edge" -core_area "$core_margin $core_margin $far $far"
make_tracks
tapcell -tapcell_master $tap_cell -endcap_master $tap_cell -distance $tap_distance
write_db after.odb
