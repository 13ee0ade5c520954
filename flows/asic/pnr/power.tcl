# Power of the cells with the layout's wires and clock tree, from simulated activity.
source common.tcl
load_parasitics
read_saif -scope $top activity.saif
report_activity_annotation -report_unannotated
report_power -digits 4 > power.txt
# Internal, switching, leakage and total watts: of the whole, and then of five groups, of which the fourth is macros.
set watts [sta::design_power [sta::cmd_scene]]
metric watts [lrange $watts 0 3]
metric macro_watts [lrange $watts 16 19]
