# Power with the layout's wires and clock tree, from simulated activity.
source common.tcl
load_parasitics
read_saif -scope $top activity.saif
report_activity_annotation -report_unannotated
report_power -digits 4 > power.txt
metric watts [lrange [sta::design_power [sta::cmd_scene]] 0 3]
