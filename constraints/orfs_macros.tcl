# After the floorplan. That flow's own placer may put one macro in front of another's pins, which wires then cannot reach.
if {$::is_our_die && ![env_var_exists_and_non_empty MACRO_PLACEMENT_TCL]} { place_macros }
