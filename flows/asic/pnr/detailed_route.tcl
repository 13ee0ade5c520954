source common.tcl
choose_layers
route_wires
write_db after.odb
