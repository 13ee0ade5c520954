# Written by dexgen, which has NOT run it: Vivado is not among its tools.
# Usage: vivado -mode batch -source vivado.tcl
# The design has too many ports for any package, so it is built out of context, as a block of a larger design.
cd [file dirname [file normalize [info script]]]
foreach source {@sources} {
    read_verilog rtl/$source
}
read_xdc -mode out_of_context design.xdc
synth_design -mode out_of_context -top @top -part @part
opt_design
place_design
phys_opt_design
route_design

file mkdir vivado
report_utilization -hierarchical -file vivado/utilization.rpt
report_timing_summary -file vivado/timing.rpt
report_power -file vivado/power.rpt
write_checkpoint -force vivado/routed.dcp
