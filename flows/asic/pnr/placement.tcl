# Cells first, then pins beside the cells that use them, then cells again, and buffers for the wires that result.
source common.tcl
choose_layers
set density [expr {min(0.99, [rsz::utilization] + 0.1)}]
global_placement -density $density -skip_io
place_pins -hor_layers $horizontal_pin_layers -ver_layers $vertical_pin_layers
global_placement -density $density

estimate_parasitics -placement
repair_design -slew_margin 50 -cap_margin 50
foreach pin $tie_pins { repair_tie_fanout $pin }
detailed_placement
write_db after.odb
