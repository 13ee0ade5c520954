# The die and its rows. This needs macros.tcl.

# The corners of a die and of its core, large enough for the cells, the macros and the pins around its edge.
proc die_and_core {utilisation_percent} {
  set margin $::core_margin_um
  set for_cells [expr {sqrt([cells_um2] * 100 / $utilisation_percent + [macros_um2])}]
  set for_pins [expr {[llength [$::block getBTerms]] * $::pin_pitch_um / ([llength $::macros] ? 2 : 4)}]
  set side [expr {max($for_cells, $for_pins, 10 * $margin)}]
  set far [lmap length [core_size_um $side $for_pins] {expr {$margin + ceil($length)}}]
  list "0 0 [lmap length $far {expr {$length + $margin}}]" "$margin $margin $far"
}

# A few rows between two macros may have no strap above them, and so no power. Those go too.
proc cut_rows_around_macros {} {
  cut_rows -halo_width_x $::macro_halo_um -halo_width_y $::macro_halo_um -row_min_height [lindex $::straps end 2]
}
