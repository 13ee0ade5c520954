# Macros stand in bands along two opposite edges of the core, with their pins towards the logic between.
# Wires may be unable to cross a macro, and the placer does not know that. So the core is stretched, within limits, until
# no macro stands behind another. Failing that it is square, and each macro has a channel in front of it and beside it.

set most_stretch 2.5

proc size_um {cell} { lmap side {getWidth getHeight} {ord::dbu_to_microns [[$cell getMaster] $side]} }

proc cells_um2 {} {
  set area 0
  foreach cell [$::block getInsts] {
    if {![$cell isBlock]} { set area [expr {$area + [tcl::mathop::* {*}[size_um $cell]]}] }
  }
  return $area
}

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
    set filled [expr {$filled + [lindex $macro 1] + $::beside_um}]
  }
  return $bands
}

# Whether they fit a core in at most `most` bands. Rows and halos take a little from each of its sides.
proc macros_fit {long deep {most Inf}} {
  lassign [lmap side [list $long $deep] {expr {0.98 * $side}}] long deep
  foreach band [bands $long] {
    if {[lindex $band 0 1] + $::beside_um > $long} { return 0 }
    set deep [expr {$deep - [lindex $band 0 2] - $::macro_channel_um}]
  }
  expr {$deep >= 0 && [llength [bands $long]] <= $most}
}

# The width and height of a core with at least the area of a square of `side`.
# Its pins need `pins_um` of each edge between the bands.
proc core_size_um {side pins_um} {
  if {![llength $::macros]} { return [list $side $side] }
  set ::beside_um [expr {2 * $::macro_halo_um}]
  for {set long $side} {$long ** 2 <= $::most_stretch * $side ** 2} {set long [expr {1.002 * $long}]} {
    set deep [expr {$side ** 2 / $long}]
    if {[macros_fit $long [expr {$deep - $pins_um}] 2]} { return [expr {$::across ? "$long $deep" : "$deep $long"}] }
  }
  set ::beside_um $::macro_channel_um
  while {![macros_fit $side $side]} { set side [expr {1.01 * $side}] }
  list $side $side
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
      dict lappend cells [$cell getMaster] [$cell getName]
      dict lappend places [$cell getMaster] [list $is_far [expr {$is_far ? -$at : $at}] $location $orientation]
      set at [expr {$at + $long + $gap}]
    }
    lset taken $is_far [expr {[lindex $taken $is_far] + [lindex $band 0 2] + $::macro_channel_um}]
  }
  # Equal macros fill their places across the bands, and around the core. So each memory is a cluster, not a long line.
  dict for {master names} $cells {
    foreach name $names place [lsort -index 0 [lsort -real -index 1 [dict get $places $master]]] {
      place_macro -macro_name $name -location [lindex $place 2] -orientation [lindex $place 3]
    }
  }
  # A few rows between two macros may have no strap above them, and so no power.
  cut_rows -halo_width_x $::macro_halo_um -halo_width_y $::macro_halo_um -row_min_height [lindex $::straps end 2]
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
