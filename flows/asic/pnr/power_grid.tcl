source common.tcl
source grid.tcl
pdngen
foreach net {VDD VSS} { check_power_grid -net $net -floorplanning }
write_db after.odb
