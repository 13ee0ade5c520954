# Cells first, then pins beside the cells that use them, then cells again, and buffers for the wires that result.
# The buffer trees of synthesis stay: OpenROAD would replace them with long chains.
source common.tcl
source macros.tcl
choose_layers
set density [expr {min(0.99, [gpl::get_global_placement_uniform_density] + 0.1)}]
global_placement -density $density -skip_io
place_pins -hor_layers $horizontal_pin_layers -ver_layers $vertical_pin_layers {*}[behind_macros]
global_placement -density $density

estimate_parasitics -placement
repair_loads $placed_load_margin
foreach pin $tie_pins { repair_tie_fanout $pin }
detailed_placement
write_db after.odb
