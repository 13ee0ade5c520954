# Resistance and capacitance of the routed wires, by the platform's or the user's OpenRCX rules.
source common.tcl
define_process_corner -ext_model_index 0 typical
extract_parasitics -ext_model_file rcx.rules
write_spef layout.spef
