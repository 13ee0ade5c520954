# Repairs what the extracted wires have left of loads, setup and hold, and routes again the nets that this changes.
source common.tcl
choose_layers
estimate_parasitics -global_routing
load_parasitics
repair_loads 10
repair_setup_and_hold 0.5
legalise
route_wires
write_db after.odb
