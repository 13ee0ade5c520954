# A square die, large enough for the cells, for the macros with a halo each, and for the pins around its edge.
source common.tcl
set cells_um2 0
set sizes {}
foreach cell [$block getInsts] {
  lassign [lmap side {getWidth getHeight} {ord::dbu_to_microns [[$cell getMaster] $side]}] width height
  if {[$cell isBlock]} {
    lappend sizes [list [expr {$width + 2 * $macro_halo_um}] [expr {$height + 2 * $macro_halo_um}]]
  } else {
    set cells_um2 [expr {$cells_um2 + $width * $height}]
  }
}

# Whether the macros fit in a square, tallest first, shelf upon shelf.
proc macros_fit {side} {
  lassign {0 0 0} x y shelf
  foreach size [lsort -real -decreasing -index 1 $::sizes] {
    lassign $size width height
    if {$x + $width > $side} { lassign [list 0 [expr {$y + $shelf}] 0] x y shelf }
    set x [expr {$x + $width}]
    set shelf [expr {max($shelf, $height)}]
    if {$x > $side || $y + $shelf > $side} { return 0 }
  }
  return 1
}

set macros_um2 [tcl::mathop::+ {*}[lmap size $sizes {tcl::mathop::* {*}$size}]]
set for_cells [expr {sqrt($cells_um2 * 100 / $utilisation_percent + $macros_um2)}]
set for_pins [expr {[llength [$block getBTerms]] * $pin_pitch_um / 4}]
set side [expr {max($for_cells, $for_pins, 10 * $core_margin_um)}]
while {![macros_fit [expr {0.97 * $side}]]} { set side [expr {1.01 * $side}] }
set far [expr {$core_margin_um + ceil($side)}]
set edge [expr {$far + $core_margin_um}]
initialize_floorplan -site $site -die_area "0 0 $edge $edge" -core_area "$core_margin_um $core_margin_um $far $far"
make_tracks

if {[llength $sizes]} {
  choose_layers
  rtl_macro_placer -halo_width $macro_halo_um -halo_height $macro_halo_um -target_util [expr {$utilisation_percent / 100.0}]
  cut_rows -halo_width_x $macro_halo_um -halo_width_y $macro_halo_um
}
if {$tap_cell ne ""} { tapcell -tapcell_master $tap_cell -endcap_master $tap_cell -distance $tap_distance_um }
write_db after.odb
