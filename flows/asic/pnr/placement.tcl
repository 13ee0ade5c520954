# Cells first, then pins beside the cells that use them, then cells again, and buffers for the wires that result.
# The buffer trees of synthesis stay: OpenROAD would replace them with long chains.
source common.tcl
source macros.tcl
source size.tcl
choose_layers
set density [expr {min(0.99, [gpl::get_global_placement_uniform_density] + 0.1)}]
set options [list -density $density]
if {$is_large} {
  # OpenROAD's own bins may hold just one cell each. Their overflow then never falls far enough, and the placer diverges.
  set core_um2 [tcl::mathop::* {*}[lmap side {dx dy} {ord::dbu_to_microns [[$block getCoreArea] $side]}]]
  set bins [expr {$core_um2 * $density / (2 * [cells_um2] / [llength [$block getInsts]])}]
  lappend options -bin_grid_count [expr {2 ** int(log($bins) / log(4))}]
}
global_placement {*}$options -skip_io
place_pins -hor_layers $horizontal_pin_layers -ver_layers $vertical_pin_layers {*}[behind_macros]
global_placement {*}$options

estimate_parasitics -placement
repair_loads $placed_load_margin
foreach pin $tie_pins { repair_tie_fanout $pin }
detailed_placement
write_db after.odb
