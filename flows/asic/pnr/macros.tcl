# Macros stand in bands along two opposite edges of the core, with their pins towards the logic between.
# Wires may be unable to cross a macro, so each has a channel in front of it and beside it.

proc size_um {cell} { lmap side {getWidth getHeight} {ord::dbu_to_microns [[$cell getMaster] $side]} }

# How far the middle of a macro's signal pins is from its own middle, in x and y, as shares of its size.
proc pin_offset {cell} {
  set master [$cell getMaster]
  lassign {0.0 0.0 0} x y count
  foreach pin [$master getMTerms] {
    if {[$pin getSigType] ni {POWER GROUND}} {
      set box [$pin getBBox]
      lassign [list [expr {$x + [$box xCenter]}] [expr {$y + [$box yCenter]}] [incr count]] x y
    }
  }
  list [expr {$x / $count / [$master getWidth] - 0.5}] [expr {$y / $count / [$master getHeight] - 0.5}]
}

# Rows of {cell length depth}: the deepest first, and those of one memory together. Depth is along the axis `across`.
set macros {}
foreach cell [$block getInsts] {
  if {[$cell isBlock]} {
    if {![llength $macros]} {
      lassign [pin_offset $cell] x y
      set across [expr {abs($y) > abs($x)}]
    }
    lappend macros [list $cell [lindex [size_um $cell] [expr {!$across}]] [lindex [size_um $cell] $across] [$cell getName]]
  }
}
set macros [lsort -real -decreasing -index 2 [lsort -dictionary -index 3 $macros]]

# With half of each channel, since cells can stand in the rest.
proc macros_um2 {} {
  tcl::mathop::+ {*}[lmap macro $::macros {
    expr {([lindex $macro 1] + $::macro_channel_um / 2) * ([lindex $macro 2] + $::macro_channel_um / 2)}
  }]
}

proc bands {side} {
  set bands {}
  set filled Inf
  foreach macro $::macros {
    if {$filled + [lindex $macro 1] > $side} {
      lappend bands {}
      set filled 0
    }
    lset bands end end+1 $macro
    set filled [expr {$filled + [lindex $macro 1] + $::macro_channel_um}]
  }
  return $bands
}

proc macros_fit {side} {
  set deep 0
  foreach band [bands $side] {
    if {[lindex $band 0 1] + $::macro_channel_um > $side} { return 0 }
    set deep [expr {$deep + [lindex $band 0 2] + $::macro_channel_um}]
  }
  expr {$deep <= $side}
}

proc place_macros {} {
  # A macro may move by a few tracks, to bring its pins onto them.
  lassign [lmap side {xMin yMin xMax yMax} {ord::dbu_to_microns [[$::block getCoreArea] $side]}] x y far_x far_y
  set inset [expr {$::macro_halo_um / 2}]
  set near [list [expr {$x + $inset}] [expr {$y + $inset}]]
  set far [list [expr {$far_x - $inset}] [expr {$far_y - $inset}]]
  set along [expr {!$::across}]
  set length [expr {[lindex $far $along] - [lindex $near $along]}]
  set taken {0 0}
  foreach band [bands $length] {
    set is_far [expr {[lindex $taken 1] < [lindex $taken 0]}]
    set spare [expr {$length - [tcl::mathop::+ {*}[lmap macro $band {lindex $macro 1}]]}]
    set gap [expr {[llength $band] > 1 ? $spare / ([llength $band] - 1) : 0}]
    set at [lindex $near $along]
    foreach macro $band {
      lassign $macro cell long deep
      set location [list $at $at]
      set back [lindex $taken $is_far]
      lset location $::across [expr {$is_far ? [lindex $far $::across] - $back - $deep : [lindex $near $::across] + $back}]
      set faces_near [expr {[lindex [pin_offset $cell] $::across] < 0}]
      set orientation [expr {$faces_near == $is_far ? "R0" : $::across ? "MX" : "MY"}]
      place_macro -macro_name [$cell getName] -location $location -orientation $orientation
      set at [expr {$at + $long + $gap}]
    }
    lset taken $is_far [expr {[lindex $taken $is_far] + [lindex $band 0 2] + $::macro_channel_um}]
  }
}

# Options of `place_pins` that keep the design's pins from the stretches of edge that are behind macros.
proc behind_macros {} {
  set core [$::block getCoreArea]
  set options {}
  foreach macro $::macros {
    set box [[lindex $macro 0] getBBox]
    foreach {edge side from to} {left xMin yMin yMax right xMax yMin yMax bottom yMin xMin xMax top yMax xMin xMax} {
      if {[ord::dbu_to_microns [expr {abs([$box $side] - [$core $side])}]] < 2 * $::macro_halo_um} {
        lappend options -exclude $edge:[ord::dbu_to_microns [$box $from]]-[ord::dbu_to_microns [$box $to]]
      }
    }
  }
  return $options
}
