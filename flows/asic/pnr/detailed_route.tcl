source common.tcl
choose_layers
source wires.tcl
write_db after.odb
