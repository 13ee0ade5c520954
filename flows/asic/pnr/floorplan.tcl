# A die large enough for the cells, the macros and the pins around its edge.
source common.tcl
source macros.tcl
set for_cells [expr {sqrt([cells_um2] * 100 / $utilisation_percent + [macros_um2])}]
set for_pins [expr {[llength [$block getBTerms]] * $pin_pitch_um / ([llength $macros] ? 2 : 4)}]
set side [expr {max($for_cells, $for_pins, 10 * $core_margin_um)}]
set far [lmap length [core_size_um $side $for_pins] {expr {$core_margin_um + ceil($length)}}]
set edge [lmap length $far {expr {$length + $core_margin_um}}]
initialize_floorplan -site $site -die_area "0 0 $edge" -core_area "$core_margin_um $core_margin_um $far"
make_tracks

if {[llength $macros]} {
  place_macros
  # A few rows between two macros may have no strap above them, and so no power.
  cut_rows -halo_width_x $macro_halo_um -halo_width_y $macro_halo_um -row_min_height [lindex $straps end 2]
}
if {$tap_cell ne ""} { tapcell -tapcell_master $tap_cell -endcap_master $tap_cell -distance $tap_distance_um }
write_db after.odb
