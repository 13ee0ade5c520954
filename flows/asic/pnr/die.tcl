# The size of the die. This needs macros.tcl.

# The corners of a die and of its core, large enough for the cells, the macros and the pins around its edge.
proc die_and_core {utilisation_percent} {
  set margin $::core_margin_um
  set for_cells [expr {sqrt([cells_um2] * 100 / $utilisation_percent + [macros_um2])}]
  set for_pins [expr {[llength [$::block getBTerms]] * $::pin_pitch_um / ([llength $::macros] ? 2 : 4)}]
  set side [expr {max($for_cells, $for_pins, 10 * $margin)}]
  set far [lmap length [core_size_um $side $for_pins] {expr {$margin + ceil($length)}}]
  list "0 0 [lmap length $far {expr {$length + $margin}}]" "$margin $margin $far"
}
